#include "graph/walk.h"

#include "base/budget.h"
#include "base/sort.h"

#define LOOK_AHEAD 8 // children
#define STAGE 16     // words
#define ROLE_BITS 3
#define LEAST_SORTED 1024

// The part that the term of a frame plays. Only a TERM is counted and has a path of its own.
enum role {
	TERM,
	LIST,     // a run of cells; a TERM too
	BRANCH,   // of a hash map
	PAIR,     // in a hash map
	KEYS,     // of a flat map
	INTERNAL, // a binary's handle, a fun's link, a record's definition
};

struct frame {
	const bh_term *children;
	bh_term term;
	uint64_t retained_bytes;
	uint32_t next, count;
	uint32_t bucket;
	uint32_t born;     // the walk's clock when it was pushed
	uint32_t queue;    // 1 + the index of the one that has its waiting terms, or 0
	bool is_outermost; // of its shape
	uint8_t role, kind;
};

// A shared term whose last referrer is still to come.
struct pending {
	uint32_t left;
	union {
		uint32_t first_met; // the walk's clock at its first referrer, or 0
		uint32_t outer;     // once it waits: the bucket of its last referrer
	};
	uint32_t holder;
};

// The shared terms that wait for the walk to return to their dominator.
struct queue {
	bh_words entries; // each a term, shifted left, and its role
	size_t next, end; // of those that are being entered; later ones come after `end`
};

struct bh_walk {
	struct bh_marks *marks;
	struct bh_process *process;
	struct bh_holders *holders;
	const bh_aliases *aliases;
	bh_term_observer *observer;
	void *context;
	BH_VEC(struct frame) frames; // the first stands for the process
	uint32_t clock;              // counts the shared terms and binaries that have been met
	BH_VEC(struct queue) queues;
	bh_ids free_queues;
	struct pending *pending; // by rank, and then for each binary
	size_t pending_size;
	uint64_t words_left;
	bool lacks_room;
	uint32_t merged[3]; // the last merge of holders, and its result
};

struct bh_walk *bh_walk_create(struct bh_marks *marks, struct bh_holders *holders,
			       const bh_aliases *aliases, bh_term_observer *observer, void *context)
{
	bh_marks_rank(marks);
	size_t pending_size =
		(marks->shared_count + marks->process->binaries.count) * sizeof(struct pending);
	// Each may also need a place in a queue.
	if (!bh_budget_fits(pending_size + marks->shared_count * BH_WORD))
		return NULL;
	struct bh_walk *walk = bh_alloc(1, sizeof(*walk));
	*walk = (struct bh_walk){.marks = marks,
				 .process = marks->process,
				 .holders = holders,
				 .aliases = aliases,
				 .observer = observer,
				 .context = context};
	walk->pending_size = pending_size;
	walk->pending = bh_bulk_create(walk->pending_size);
	struct pending *pending = walk->pending;
	for (uint64_t block = 0; block < marks->counts_size / BH_RANK_BLOCK; block++) {
		for (uint64_t bits = marks->ranks[block].shared; bits; bits &= bits - 1)
			pending++->left = (uint32_t)bh_marks_referrers(
				marks, block * BH_RANK_BLOCK + (uint64_t)__builtin_ctzll(bits));
	}
	for (size_t i = 0; i < marks->process->binaries.count; i++)
		pending++->left = marks->live_handles[i];
	walk->words_left = marks->roots.words + marks->mailbox.words;
	BH_PUSH(walk->frames, (struct frame){0});
	return walk;
}

bool bh_walk_lacks_room(const struct bh_walk *walk)
{
	return walk->lacks_room;
}

uint64_t bh_walk_destroy(struct bh_walk *walk)
{
	uint64_t words_left = walk->words_left;
	bh_bulk_destroy(walk->pending, walk->pending_size);
	free(walk->frames.at);
	BH_EACH(queue, walk->queues)
		free(queue->entries.at);
	free(walk->queues.at);
	free(walk->free_queues.at);
	free(walk);
	return words_left;
}

static inline uint32_t top_index(const struct bh_walk *walk)
{
	return (uint32_t)walk->frames.count - 1;
}

// The topmost frame that has been on the stack since before a term was first met has all the term's
// referrers under it.
static inline uint32_t find_dominator(const struct bh_walk *walk, uint32_t first_met)
{
	uint32_t low = 0;
	for (uint32_t high = top_index(walk); low < high;) {
		uint32_t middle = high - (high - low) / 2;
		if (walk->frames.at[middle].born < first_met)
			low = middle;
		else
			high = middle - 1;
	}
	return low;
}

// True at the last referrer, with the holder and the dominator of them all.
static inline __attribute__((always_inline)) bool
meet(struct bh_walk *walk, struct pending *pending, uint32_t *holder, uint32_t *dominator)
{
	uint32_t *merged = walk->merged;
	if (!pending->first_met) {
		pending->first_met = ++walk->clock;
	} else if (pending->holder != *holder) {
		if (pending->holder != merged[0] || *holder != merged[1]) {
			merged[0] = pending->holder;
			merged[1] = *holder;
			merged[2] = bh_holder_merge(walk->holders, pending->holder, *holder);
		}
		*holder = merged[2];
	}
	pending->holder = *holder;
	if (--pending->left)
		return false;
	*dominator = find_dominator(walk, pending->first_met);
	return true;
}

static inline uint64_t signature_of(struct bh_walk *walk, uint32_t id,
				    const struct bh_object *object)
{
	const struct bh_holder *holder = &walk->holders->all.at[id];
	switch (object->kind) {
	case BH_TUPLE:
		if (object->child_count > BH_WIDEST_RECORD)
			return BH_TUPLE;
		return (object->child_count + 1) << 48 ^ bh_tuple_tag(object);
	case BH_FLAT_MAP: {
		if (holder->last_keys != object->children[0])
			bh_holder_learn_keys(walk->holders, id, object);
		uint64_t position = (uint64_t)holder->struct_index + 1;
		bh_term module =
			position < object->child_count ? object->children[position] : BH_NONE;
		return holder->keys_signature + (bh_is_atom(module) ? module : 0);
	}
	case BH_HASH_MAP:
		return object->words[1] > BH_LARGEST_STRUCT
			       ? BH_HASH_MAP
			       : bh_mix(BH_HASH_MAP, bh_struct_module(walk->process, object));
	case BH_FUN:
	case BH_EXPORT:
	case BH_RECORD:
		return bh_mix(object->words[1], object->child_count);
	default:
		return bh_is_binary(object->kind) ? BH_SLICE : object->kind;
	}
}

static inline __attribute__((always_inline)) uint32_t bucket_of(struct bh_walk *walk, uint32_t id,
								const struct bh_object *object)
{
	uint64_t signature = signature_of(walk, id, object);
	const struct bh_holder *holder = &walk->holders->all.at[id];
	return holder->last_signature == signature && holder->last_bucket
		       ? holder->last_bucket
		       : bh_bucket_find(walk->holders, id, signature, object);
}

// The inner parts of a term stay with it, unless they are shared with a term elsewhere.
static uint32_t inner_bucket(struct bh_walk *walk, uint32_t holder, uint32_t outer_id)
{
	const struct bh_bucket *outer = &walk->holders->buckets.at[outer_id];
	if (outer->holder == holder)
		return outer_id;
	const struct bh_holder *own = &walk->holders->all.at[holder];
	if (own->last_signature == outer->signature && own->last_bucket)
		return own->last_bucket;
	struct bh_object sample = bh_open(walk->process, outer->sample);
	return bh_bucket_find(walk->holders, holder, outer->signature, &sample);
}

// A shape retains what its outermost instances do.
static inline bool is_outermost(const struct bh_walk *walk, const struct bh_bucket *bucket,
				uint32_t dominator)
{
	uint32_t open = walk->holders->shapes.at[bucket->shape].open;
	return bucket->is_focused && (!open || open > dominator);
}

static inline void credit(struct bh_walk *walk, const struct bh_bucket *bucket, uint32_t dominator,
			  uint64_t bytes)
{
	walk->frames.at[dominator].retained_bytes += bytes;
	if (is_outermost(walk, bucket, dominator))
		walk->holders->shapes.at[bucket->shape].retained_bytes += bytes;
}

// A binary that only this process holds is retained like a term that its handles share.
static uint64_t reach_binary(struct bh_walk *walk, const struct bh_object *handle, uint32_t bucket)
{
	uint32_t dominator = 0;
	struct bh_process *process = walk->process;
	const struct bh_binary *binary =
		bh_process_binary(process, handle->words[process->node->encoding.handle_binary]);
	if (!binary || !bh_is_exclusive(binary))
		return 0;
	size_t index = (size_t)(binary - process->binaries.at);
	struct pending *pending = &walk->pending[walk->marks->shared_count + index];
	uint32_t holder = walk->holders->buckets.at[bucket].holder;
	bool is_alone = walk->marks->live_handles[index] == 1;
	if (!meet(walk, pending, &holder, &dominator))
		return 0;
	bucket = is_alone ? bucket : bucket_of(walk, holder, handle);
	walk->holders->buckets.at[bucket].other_bytes += binary->size_bytes;
	if (!is_alone)
		credit(walk, &walk->holders->buckets.at[bucket], dominator, binary->size_bytes);
	return is_alone ? binary->size_bytes : 0;
}

// Where a word would lead if it is a term in one of the two heaps last used. Only a guess.
static inline const uint64_t *guess_place(const struct bh_walk *walk, bh_term term, uint64_t *index)
{
	const struct bh_area *area = &walk->process->recent[0];
	area += !bh_area_holds(area, term);
	uint64_t offset = (term - area->start) / BH_WORD;
	*index = area->first_index + offset;
	return bh_is_pointer(term) && offset < area->size_words ? area->words + offset : NULL;
}

// Inlining is forced, or gcc drops calls that do nothing but prefetch.
static inline __attribute__((always_inline)) void fetch_term(const struct bh_walk *walk,
							     bh_term term)
{
	uint64_t index = 0;
	const uint64_t *words = guess_place(walk, term, &index);
	if (words) {
		__builtin_prefetch(words);
		__builtin_prefetch(&walk->marks->ranks[index / BH_RANK_BLOCK]);
	}
}

// Meeting a shared term takes a chain of loads from anywhere in memory. The collector lays like
// terms side by side, so the words a little past this referrer are most likely the next referrers,
// and each link of their chains is fetched one stage ahead of the next.
static inline __attribute__((always_inline)) void fetch_shared(const struct bh_walk *walk,
							       const bh_term *referrer)
{
	const struct bh_area *area = &walk->process->recent[0];
	area += (uintptr_t)referrer - (uintptr_t)area->words >= area->size_words * BH_WORD;
	if ((uintptr_t)referrer - (uintptr_t)area->words >=
	    bh_less(area->size_words, 2 * STAGE + 1) * BH_WORD)
		return;
	uint64_t index = 0;
	__builtin_prefetch(referrer + 4 * STAGE);
	if (guess_place(walk, referrer[2 * STAGE], &index))
		__builtin_prefetch(&walk->marks->ranks[index / BH_RANK_BLOCK]);
	if (guess_place(walk, referrer[STAGE], &index))
		__builtin_prefetch(&walk->pending[bh_shared_rank(walk->marks, index)], 1);
}

// A frame is larger than the term that it stands for, so deep nesting can outgrow the budget. The
// walk then enters no further term.
static bool add_frames(struct bh_walk *walk)
{
	size_t stride = sizeof(*walk->frames.at);
	if (!bh_budget_fits((bh_next_capacity(walk->frames.count, stride) - walk->frames.count) *
			    stride)) {
		walk->lacks_room = true;
		walk->words_left = 0;
		return false;
	}
	BH_RESERVE(walk->frames, 1);
	return true;
}

static inline __attribute__((always_inline)) void
push(struct bh_walk *walk, const struct bh_object *object, enum role role, uint32_t bucket_id)
{
	if (walk->frames.count == walk->frames.capacity && !add_frames(walk))
		return;
	const struct bh_bucket *bucket = &walk->holders->buckets.at[bucket_id];
	struct frame *frame = &walk->frames.at[walk->frames.count];
	*frame = (struct frame){
		.children = object->children,
		.term = object->term,
		.retained_bytes = object->size_words * bh_word_bytes(walk->process->node),
		.count = (uint32_t)bh_min(object->child_count, UINT32_MAX),
		.bucket = bucket_id,
		.born = walk->clock,
		.is_outermost = is_outermost(walk, bucket, top_index(walk)),
		.role = (uint8_t)role,
		.kind = (uint8_t)object->kind,
	};
	if (frame->is_outermost)
		walk->holders->shapes.at[bucket->shape].open = (uint32_t)walk->frames.count;
	walk->frames.count++;
	for (uint32_t i = 0; role != PAIR && i < bh_min(frame->count, 2 * LOOK_AHEAD); i++)
		fetch_term(walk, frame->children[i]);
}

static inline void pop(struct bh_walk *walk)
{
	const struct frame *frame = &walk->frames.at[--walk->frames.count];
	struct frame *dominator = &BH_LAST(walk->frames);
	const struct bh_bucket *bucket = &walk->holders->buckets.at[frame->bucket];
	dominator->retained_bytes += frame->retained_bytes;
	if (frame->is_outermost) {
		struct bh_shape *shape = &walk->holders->shapes.at[bucket->shape];
		shape->retained_bytes += frame->retained_bytes;
		shape->open = 0;
	}
	if (walk->observer)
		walk->observer(walk->context, frame->term, dominator->term, bucket->holder,
			       frame->retained_bytes);
}

static inline enum role settle_role(enum role role, enum bh_kind kind)
{
	if (role == BRANCH)
		return kind == BH_CONS ? PAIR : BRANCH;
	if (role == TERM)
		return kind == BH_CONS ? LIST : kind == BH_HASH_MAP ? BRANCH : TERM;
	return role;
}

static inline __attribute__((always_inline)) void enter(struct bh_walk *walk, bh_term term,
							const struct bh_place *place,
							enum role role, uint32_t holder,
							uint32_t outer)
{
	struct bh_box box =
		bh_measure(&walk->process->node->encoding, term, place->words, place->available);
	if (!box.kind || box.words > bh_min(place->available, walk->words_left))
		return;
	walk->words_left -= box.words;
	struct bh_object object = {.kind = box.kind,
				   .term = term,
				   .words = place->words,
				   .size_words = box.words,
				   .children = place->words + box.first,
				   .child_count = box.count};
	bool is_term = role == TERM && box.kind != BH_FUN_LINK;
	uint32_t id = is_term || !outer ? bucket_of(walk, holder, &object)
					: inner_bucket(walk, holder, outer);
	uint64_t bytes = box.words * bh_word_bytes(walk->process->node);
	walk->holders->buckets.at[id].count += is_term;
	walk->holders->buckets.at[id].shallow_bytes += bytes;
	if (box.count) {
		push(walk, &object, settle_role(role, box.kind), id);
		return;
	}
	if (box.kind == BH_HANDLE)
		bytes += reach_binary(walk, &object, id);
	credit(walk, &walk->holders->buckets.at[id], top_index(walk), bytes);
	if (walk->observer)
		walk->observer(walk->context, term, BH_LAST(walk->frames).term, holder, bytes);
}

static void enqueue(struct bh_walk *walk, struct frame *dominator, bh_term term, enum role role)
{
	if (!dominator->queue && walk->free_queues.count) {
		dominator->queue = walk->free_queues.at[--walk->free_queues.count];
	} else if (!dominator->queue) {
		BH_PUSH(walk->queues, (struct queue){0});
		dominator->queue = (uint32_t)walk->queues.count;
	}
	BH_PUSH(walk->queues.at[dominator->queue - 1].entries, term << ROLE_BITS | role);
}

// False, and the queue is given up, once no term waits for the top frame.
static bool refill_queue(struct bh_walk *walk, struct queue *queue)
{
	bh_words *entries = &queue->entries;
	entries->count -= queue->end;
	memmove(entries->at, entries->at + queue->end, entries->count * sizeof(*entries->at));
	if (entries->count >= LEAST_SORTED)
		bh_sort_words(entries->at, entries->count);
	queue->next = 0;
	queue->end = entries->count;
	if (!entries->count) {
		BH_PUSH(walk->free_queues, BH_LAST(walk->frames).queue);
		BH_LAST(walk->frames).queue = 0;
	}
	return entries->count;
}

static void enter_waiting(struct bh_walk *walk)
{
	struct queue *queue = &walk->queues.at[BH_LAST(walk->frames).queue - 1];
	if (queue->next == queue->end && !refill_queue(walk, queue))
		return;
	if (queue->next + LOOK_AHEAD < queue->end)
		fetch_term(walk, queue->entries.at[queue->next + LOOK_AHEAD] >> ROLE_BITS);
	uint64_t entry = queue->entries.at[queue->next++];
	struct bh_place place;
	if (!bh_locate(walk->process, entry >> ROLE_BITS, &place) ||
	    !bh_is_shared(walk->marks, place.index))
		return;
	const struct pending *pending = &walk->pending[bh_shared_rank(walk->marks, place.index)];
	enter(walk, entry >> ROLE_BITS, &place, (enum role)(entry % (1 << ROLE_BITS)),
	      pending->holder, pending->outer);
}

static inline __attribute__((always_inline)) void follow(struct bh_walk *walk, bh_term term,
							 const struct bh_place *place,
							 enum role role, uint32_t holder)
{
	uint32_t outer = BH_LAST(walk->frames).bucket;
	if (walk->aliases->count && walk->holders->all.at[holder].is_watched) {
		BH_EACH(alias, *walk->aliases)
			holder = alias->term == term ? alias->holder : holder;
	}
	if (bh_is_shared(walk->marks, place->index)) {
		struct pending *pending = &walk->pending[bh_shared_rank(walk->marks, place->index)];
		uint32_t dominator = 0;
		if (!meet(walk, pending, &holder, &dominator))
			return;
		if (dominator != top_index(walk)) {
			pending->outer = outer;
			enqueue(walk, &walk->frames.at[dominator], term, role);
			return;
		}
	}
	enter(walk, term, place, role, holder, outer);
}

static inline uint32_t slot_holder(struct bh_walk *walk, uint32_t bucket, uint32_t slot)
{
	const struct bh_bucket *owner = &walk->holders->buckets.at[bucket];
	slot = slot < owner->slot_count ? slot : BH_SLOT_EACH;
	uint32_t holder = walk->holders->slots.at[owner->first_slot + slot];
	return holder ? holder : bh_bucket_fill_slot(walk->holders, bucket, slot);
}

static bool is_fun_link(struct bh_walk *walk, bh_term term)
{
	return bh_open(walk->process, term).kind == BH_FUN_LINK;
}

// Decides the role and the holder of a frame's child.
static inline uint32_t place_child(struct bh_walk *walk, const struct frame *frame, uint32_t index,
				   enum role *role)
{
	const struct bh_bucket *bucket = &walk->holders->buckets.at[frame->bucket];
	*role = TERM;
	switch (frame->role) {
	case TERM:
		if (index || frame->kind == BH_TUPLE || frame->kind == BH_FUN) {
			bool is_link =
				frame->kind == BH_FUN && is_fun_link(walk, frame->children[index]);
			return is_link ? bucket->holder
				       : slot_holder(walk, frame->bucket,
						     BH_CONTAINER_SLOTS + index);
		}
		*role = frame->kind == BH_FLAT_MAP ? KEYS : INTERNAL;
		return bucket->holder;
	case LIST:
		return index && bh_is_cons(frame->children[1])
			       ? bucket->holder
			       : slot_holder(walk, frame->bucket, BH_SLOT_EACH);
	case PAIR:
		if (index && bucket->has_named_keys && bh_is_atom(frame->children[0]))
			return bh_bucket_key_child(walk->holders, frame->bucket,
						   frame->children[0]);
		return slot_holder(walk, frame->bucket, index ? BH_SLOT_EACH : BH_SLOT_KEYS);
	case KEYS:
		return slot_holder(walk, frame->bucket, BH_SLOT_KEYS);
	default:
		*role = frame->role;
		return bucket->holder;
	}
}

static void run(struct bh_walk *walk)
{
	while (walk->frames.count > 1 || walk->frames.at->queue) {
		struct frame *frame = &BH_LAST(walk->frames);
		uint32_t index = frame->next;
		while (index < frame->count && !bh_is_pointer(frame->children[index]))
			index++;
		if (index == frame->count) {
			frame->next = index;
			if (frame->queue)
				enter_waiting(walk);
			else
				pop(walk);
			continue;
		}
		frame->next = index + 1;
		bh_term child = frame->children[index];
		struct bh_place place;
		if (!bh_locate(walk->process, child, &place))
			continue;
		bool is_shared = bh_is_shared(walk->marks, place.index);
		if (frame->role == LIST && index && bh_is_cons(child) && !is_shared &&
		    bh_min(place.available, walk->words_left) >= 2) {
			frame->children = place.words;
			frame->next = 0;
			frame->retained_bytes += 2 * bh_word_bytes(walk->process->node);
			walk->holders->buckets.at[frame->bucket].shallow_bytes +=
				2 * bh_word_bytes(walk->process->node);
			walk->words_left -= 2;
			fetch_term(walk, place.words[1]);
			continue;
		}
		if (is_shared || frame->role == PAIR) {
			fetch_shared(walk, frame->children + index);
			fetch_shared(walk, frame->children + index + 1);
		}
		if (index + LOOK_AHEAD < frame->count)
			fetch_term(walk, frame->children[index + LOOK_AHEAD]);
		enum role role = TERM;
		uint32_t holder = place_child(walk, frame, index, &role);
		follow(walk, child, &place, role, holder);
	}
}

void bh_walk_root(struct bh_walk *walk, bh_term root, uint32_t holder)
{
	struct bh_place place;
	if (!bh_is_pointer(root) || !bh_locate(walk->process, root, &place))
		return;
	follow(walk, root, &place, TERM, holder);
	run(walk);
}
