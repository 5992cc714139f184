// Drives the walker, and hands the parts of wide terms to its helpers.
#include "graph/walk.h"

#include "base/budget.h"
#include "graph/helpers.h"

#define RUN_WORDS (16 * BH_KIB) // that a helper's run is meant to have
#define LONGEST_RUN 1024        // steps
#define MOST_STEPS (BH_MOST_RUNS * LONGEST_RUN)
#define MOST_FAILURES 8    // of batches in a row; after these the steps are taken in order
#define MOST_KINDS 4096    // of holders and buckets, which are copied for each batch
#define DEEPEST_NESTING 4  // of wide terms whose parts are being handed out
#define ENTRIES_IN_STEP 64 // of a hash map, at most
#define BRANCHES 16        // of a hash map's node
#define HELPERS_BYTES (64 * BH_MIB)

// The parts of one term that are still to be walked. Batches start small, and grow while they
// succeed.
struct parts {
	bh_walk_steps steps;
	size_t run_length, run_count;
	unsigned failures;
};

struct bh_walk {
	struct bh_walker walker;
	size_t pending_size;
	struct bh_helpers *helpers; // made when they are first needed
	unsigned nesting;
	struct parts roots;
};

struct bh_walk *bh_walk_create(const struct bh_walk_plan *plan)
{
	struct bh_marks *marks = plan->marks;
	bh_marks_rank(marks);
	size_t pending_size =
		(marks->shared_count + marks->process->binaries.count) * sizeof(struct bh_pending);
	// Each may also need a place in a queue.
	size_t needed = pending_size + marks->shared_count * BH_WORD;
	if (!bh_budget_fits(needed))
		return NULL;
	uint64_t words = marks->roots.words + marks->mailbox.words;
	bool has_helpers = !plan->observer && !marks->process->uncopied &&
			   words >= plan->wide_count && bh_budget_fits(needed + HELPERS_BYTES);
	struct bh_walk *walk = bh_alloc(1, sizeof(*walk));
	walk->pending_size = pending_size;
	walk->walker =
		(struct bh_walker){.marks = marks,
				   .process = marks->process,
				   .holders = plan->holders,
				   .aliases = plan->aliases,
				   .observer = plan->observer,
				   .context = plan->context,
				   .pending = bh_bulk_create(pending_size),
				   .words_left = words,
				   .wide_count = has_helpers ? plan->wide_count : UINT64_MAX};
	struct bh_pending *pending = walk->walker.pending;
	for (uint64_t block = 0; block < marks->counts_size / BH_RANK_BLOCK; block++) {
		for (uint64_t bits = marks->ranks[block].shared; bits; bits &= bits - 1)
			pending++->left = (uint32_t)bh_marks_referrers(
				marks, block * BH_RANK_BLOCK + (uint64_t)__builtin_ctzll(bits));
	}
	for (size_t i = 0; i < marks->process->binaries.count; i++)
		pending++->left = marks->live_handles[i];
	BH_PUSH(walk->walker.frames, (struct bh_open_term){0});
	return walk;
}

bool bh_walk_lacks_room(const struct bh_walk *walk)
{
	return walk->walker.lacks_room;
}

uint64_t bh_walk_destroy(struct bh_walk *walk)
{
	uint64_t words_left = walk->walker.words_left;
	bh_helpers_destroy(walk->helpers);
	bh_bulk_destroy(walk->walker.pending, walk->pending_size);
	bh_walker_deinit(&walk->walker);
	free(walk->roots.steps.at);
	free(walk);
	return words_left;
}

// The recursion below ends at DEEPEST_NESTING, and at the depth of a hash map.
// NOLINTBEGIN(misc-no-recursion)

static void hand_out(struct bh_walk *walk);

static void take_in_order(struct bh_walk *walk, const struct bh_walk_step *steps, size_t count)
{
	struct bh_walker *walker = &walk->walker;
	size_t floor = walker->frames.count;
	for (size_t i = 0; i < count; i++) {
		bh_walker_step(walker, &steps[i]);
		while (bh_walker_run(walker, floor))
			hand_out(walk);
	}
}

static void adapt(struct parts *parts, const struct bh_batch *batch)
{
	size_t failed = (size_t)__builtin_popcountll(batch->failed) * batch->run_length;
	size_t done = bh_less(batch->step_count, failed);
	bool is_poor = failed > done;
	size_t fitting = done * RUN_WORDS / (batch->words + 1) + 1;
	parts->failures = is_poor ? parts->failures + 1 : 0;
	parts->run_count =
		bh_min(is_poor ? parts->run_count / 2 + 1 : parts->run_count * 2, BH_MOST_RUNS);
	if (done)
		parts->run_length = bh_min(bh_min(fitting, 8 * parts->run_length), LONGEST_RUN);
}

// Returns how many steps it has taken.
static size_t take_batch(struct bh_walk *walk, struct parts *parts,
			 const struct bh_walk_step *steps, size_t count)
{
	if (!walk->helpers)
		walk->helpers = bh_helpers_create(&walk->walker);
	struct bh_batch batch = {.steps = steps,
				 .step_count = bh_min(count, parts->run_count * parts->run_length),
				 .run_length = parts->run_length};
	bh_helpers_walk(walk->helpers, &batch);
	for (uint64_t runs = batch.failed; runs; runs &= runs - 1) {
		size_t first = (size_t)__builtin_ctzll(runs) * batch.run_length;
		take_in_order(walk, steps + first,
			      bh_min(batch.run_length, batch.step_count - first));
	}
	adapt(parts, &batch);
	return batch.step_count;
}

// `is_wide` is for a term that has enough parts, however few steps they make.
static void take_parts(struct bh_walk *walk, struct parts *parts, bool is_wide)
{
	const struct bh_holders *holders = walk->walker.holders;
	const bh_walk_steps *steps = &parts->steps;
	size_t done = 0;
	if (!parts->run_count && (is_wide || steps->count >= walk->walker.wide_count))
		parts->run_count = parts->run_length = 1;
	while (done < steps->count && parts->run_count && parts->failures < MOST_FAILURES &&
	       holders->buckets.count > 1 &&
	       holders->all.count + holders->buckets.count <= MOST_KINDS)
		done += take_batch(walk, parts, steps->at + done, steps->count - done);
	if (done < steps->count)
		take_in_order(walk, steps->at + done, steps->count - done);
	parts->steps.count = 0;
	parts->failures = bh_min(parts->failures, MOST_FAILURES - 1);
}

static inline void add_part(struct bh_walk *walk, struct parts *parts, struct bh_walk_step step)
{
	if (!bh_is_pointer(step.term))
		return;
	BH_PUSH(parts->steps, step);
	if (parts->steps.count == MOST_STEPS)
		take_parts(walk, parts, false);
}

static void add_element(struct bh_walk *walk, struct parts *parts, bh_term term)
{
	struct bh_walker *walker = &walk->walker;
	uint32_t bucket = BH_LAST(walker->frames).bucket;
	if (bh_is_pointer(term) && bh_process_area(walker->process, bh_address_of(term)))
		add_part(walk, parts,
			 (struct bh_walk_step){
				 .term = term,
				 .holder = bh_slot_holder(walker->holders, bucket, BH_SLOT_EACH),
				 .outer = bucket});
}

// The last cell's tail is left to the walker.
static void add_cells(struct bh_walk *walk, struct parts *parts)
{
	struct bh_walker *walker = &walk->walker;
	const bh_term *cell = BH_LAST(walker->frames).children;
	for (struct bh_place place;; cell = place.words) {
		add_element(walk, parts, cell[0]);
		if (!bh_is_cons(cell[1]) || !bh_locate(walker->process, cell[1], &place) ||
		    !bh_continues_run(walker, cell[1], &place))
			break;
		bh_walker_absorb(walker, 2);
	}
	BH_LAST(walker->frames).children = cell;
	BH_LAST(walker->frames).next = 1;
}

// The upper branches of a map count with its head. `entries` is how many lie under these children.
static void add_branches(struct bh_walk *walk, struct parts *parts, const bh_term *children,
			 size_t count, uint64_t entries)
{
	struct bh_walker *walker = &walk->walker;
	uint32_t bucket = BH_LAST(walker->frames).bucket;
	for (size_t i = 0; i < count; i++) {
		struct bh_place place;
		struct bh_object branch = {0};
		if (entries / BRANCHES > ENTRIES_IN_STEP && bh_is_pointer(children[i]) &&
		    bh_locate(walker->process, children[i], &place) &&
		    !bh_is_shared(walker->marks, place.index))
			branch = bh_open(walker->process, children[i]);
		if (branch.kind == BH_MAP_NODE && branch.size_words <= walker->words_left) {
			bh_walker_absorb(walker, branch.size_words);
			add_branches(walk, parts, branch.children, branch.child_count,
				     entries / BRANCHES);
		} else {
			add_part(walk, parts,
				 (struct bh_walk_step){
					 .term = children[i],
					 .holder = walker->holders->buckets.at[bucket].holder,
					 .outer = bucket,
					 .role = BH_AS_BRANCH});
		}
	}
}

static void add_children(struct bh_walk *walk, struct parts *parts)
{
	struct bh_walker *walker = &walk->walker;
	struct bh_open_term frame = BH_LAST(walker->frames);
	BH_LAST(walker->frames).is_wide = false;
	BH_LAST(walker->frames).next = frame.count;
	if (frame.role == BH_AS_LIST)
		add_cells(walk, parts);
	else if (frame.role == BH_AS_BRANCH)
		add_branches(walk, parts, frame.children, frame.count,
			     bh_open(walker->process, frame.term).words[1]);
	for (uint32_t i = 0; frame.role == BH_AS_TERM && i < frame.count; i++)
		add_element(walk, parts, frame.children[i]);
	take_parts(walk, parts, frame.role == BH_AS_BRANCH);
}

// A term that is being walked may make others wait.
static void take_waiting(struct bh_walk *walk, struct parts *parts)
{
	do {
		for (struct bh_walk_step step; bh_walker_next_waiting(&walk->walker, &step);)
			add_part(walk, parts, step);
		take_parts(walk, parts, false);
	} while (BH_LAST(walk->walker.frames).queue);
}

static void hand_out(struct bh_walk *walk)
{
	struct bh_walker *walker = &walk->walker;
	struct parts parts = {0};
	uint64_t wide_count = walker->wide_count;
	if (++walk->nesting == DEEPEST_NESTING)
		walker->wide_count = UINT64_MAX;
	if (BH_LAST(walker->frames).is_wide)
		add_children(walk, &parts);
	else
		take_waiting(walk, &parts);
	walker->wide_count = wide_count;
	walk->nesting--;
	free(parts.steps.at);
}

// NOLINTEND(misc-no-recursion)

void bh_walk_later(struct bh_walk *walk, bh_term root, uint32_t holder)
{
	add_part(walk, &walk->roots, (struct bh_walk_step){.term = root, .holder = holder});
}

void bh_walk_finish(struct bh_walk *walk)
{
	take_parts(walk, &walk->roots, false);
	take_waiting(walk, &walk->roots);
	walk->roots = (struct parts){.steps = walk->roots.steps};
}

void bh_walk_root(struct bh_walk *walk, bh_term root, uint32_t holder)
{
	bh_walk_later(walk, root, holder);
	bh_walk_finish(walk);
}
