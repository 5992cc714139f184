// Divides the resident bytes of every carrier among the lines of the ledger, block by block.
#include "erts/stores/blocks.h"

#include "base/budget.h"
#include "base/clock.h"
#include "base/parallel.h"

#define BLOCKS_SHARE 32 // of the budget, for the blocks that are walked at a time
#define MUCH_SHARE 5    // of the resident size
#define SPARSE_WAIT (400 * BH_MS)

// What one thread has counted.
struct tally {
	struct bh_window window;
	bh_blocks blocks;
	bh_orphans orphans;
	bh_block_groups tagged, unreached;
	struct bh_map tagged_index, unreached_index;
	uint64_t delayed_heap_bytes;
};

struct count {
	struct bh_store_reader *reader;
	struct bh_usage *usage;
	struct tally *tallies;
	struct purpose {
		enum bh_line line;    // of the blocks that nothing claims
		bool has_orphans;     // those are looked at again
		bool is_reported;     // among the unreached
	} * purposes;                 // by allocator
	uint64_t (*lines)[BH_SHARES]; // by carrier
	atomic_uint_fast64_t done;
};

static struct purpose purpose_of(const char *allocator)
{
	static const struct {
		const char *name;
		struct purpose purpose;
	} known[] = {
		{"eheap_alloc", {BH_OWNERLESS_HEAP, true}},
		{"binary_alloc", {BH_BINARIES, true}},
		{"ets_alloc", {BH_ETS, false, true}},
		{"driver_alloc", {BH_NATIVE, false, true}},
		{"fix_alloc", {BH_PROCESS_OVERHEAD, false, true}},
		{"literal_alloc", {BH_CODE}},
	};
	for (size_t i = 0; i < BH_COUNT(known); i++) {
		if (!strcmp(allocator, known[i].name))
			return known[i].purpose;
	}
	return (struct purpose){.line = BH_VM, .has_orphans = false, .is_reported = true};
}

static enum bh_use use_of(const struct bh_claims *claims, const struct bh_carrier *carrier,
			  struct bh_span block, size_t *landmark)
{
	enum bh_use use = bh_claims_use(claims, carrier, block.start + BH_WORD);
	for (; *landmark < claims->landmarks.count &&
	       claims->landmarks.at[*landmark].address < bh_span_end(block);
	     ++*landmark) {
		if (!use && claims->landmarks.at[*landmark].address >= block.start)
			use = claims->landmarks.at[*landmark].use;
	}
	return use;
}

// BH_SHARES for an orphan, which gets its line later.
static enum bh_line place_block(const struct count *count, struct tally *tally,
				const struct bh_carrier *carrier, const struct bh_block *block,
				enum bh_use use)
{
	static const uint8_t lines[BH_USES] = {
		[BH_USE_HEAP] = BH_WHOLE_HEAPS,
		[BH_USE_UNREAD_HEAP] = BH_TORN,
		[BH_USE_MESSAGE] = BH_MAILBOXES,
		[BH_USE_PROCESS] = BH_PROCESS_OVERHEAD,
		[BH_USE_TIMER] = BH_TIMERS,
		[BH_USE_BINARY] = BH_BINARIES,
		[BH_USE_TABLE] = BH_ETS,
		[BH_USE_PERSISTENT_TERM] = BH_PERSISTENT_TERMS,
		[BH_USE_ATOM] = BH_ATOMS,
		[BH_USE_CODE] = BH_CODE,
		[BH_USE_VM] = BH_VM,
		[BH_USE_FREED] = BH_CARRIER_FREE,
	};
	struct purpose purpose = count->purposes[carrier->allocator];
	if (block->tag)
		bh_block_groups_add(&tally->tagged, &tally->tagged_index,
				    bh_group_of(count->reader, carrier, block), false);
	if (use == BH_USE_FREED && purpose.line == BH_OWNERLESS_HEAP) {
		tally->delayed_heap_bytes += block->span.size;
		return BH_OWNERLESS_HEAP;
	}
	if (use && use != BH_USE_OBJECT)
		return lines[use];
	// Which allocator a block of a mixed carrier belongs to is not written anywhere.
	if (carrier->is_mixed && !use)
		return BH_VM;
	if (purpose.has_orphans || use) {
		BH_PUSH(tally->orphans, (struct bh_orphan){*block, carrier});
		return BH_SHARES;
	}
	if (purpose.is_reported)
		bh_block_groups_add(&tally->unreached, &tally->unreached_index,
				    bh_group_of(count->reader, carrier, block), true);
	return purpose.line;
}

// Those that have just been walked, of the carrier at `index`. Returns their resident bytes.
static uint64_t count_blocks(const struct count *count, struct tally *tally, size_t index)
{
	const struct bh_store_reader *reader = count->reader;
	const struct bh_carrier *carrier = &reader->claims.carriers.at[index];
	struct bh_carrier_row *row = &count->usage->carriers.at[index];
	uint64_t *lines = count->lines[index];
	size_t landmark = tally->blocks.count ? BH_COUNT_UP_TO(reader->claims.landmarks,
							       tally->blocks.at->span.start - 1)
					      : 0;
	struct bh_span run = {0};
	uint64_t counted = 0;
	BH_EACH(block, tally->blocks) {
		if (!bh_span_holds(run, block->span.start, block->span.size))
			run = bh_next_resident(&reader->residency, block->span.start);
		uint64_t resident = bh_span_holds(run, block->span.start, block->span.size)
					    ? block->span.size
					    : bh_resident_bytes(&reader->residency, block->span);
		enum bh_line line = BH_CARRIER_FREE;
		if (!block->is_free) {
			line = place_block(
				count, tally, carrier, block,
				use_of(&reader->claims, carrier, block->span, &landmark));
			row->block_count++;
			row->block_bytes += block->span.size;
		}
		if (line < BH_SHARES)
			lines[line] += resident;
		counted += resident;
	}
	return counted;
}

static struct bh_error *count_carrier(void *context, size_t index, unsigned job)
{
	struct count *count = context;
	const struct bh_store_reader *reader = count->reader;
	const struct bh_carrier *carrier = &reader->claims.carriers.at[index];
	struct tally *tally = &count->tallies[job];
	struct bh_carrier_row *row = &count->usage->carriers.at[index];
	uint64_t *lines = count->lines[index];
	*row = (struct bh_carrier_row){
		.allocator = count->usage->allocators.at[carrier->allocator].name,
		.instance = carrier->instance,
		.kind = carrier->is_single      ? "single_block"
			: carrier->is_abandoned ? "abandoned"
			: carrier->is_main      ? "main"
						: "multi_block",
		.size_bytes = carrier->span.size,
		.resident_bytes = bh_resident_bytes(&reader->residency, carrier->span)};
	size_t most =
		bh_budget_bytes() / BLOCKS_SHARE / reader->input.jobs / sizeof(struct bh_block) + 1;
	bool is_whole = true;
	bh_addr next = 0;
	uint64_t counted = 0;
	do {
		is_whole = bh_walk_blocks(reader, &tally->window, carrier, &next, most,
					  &tally->blocks);
		counted += count_blocks(count, tally, index);
	} while (is_whole && next);
	// What is left is the carrier's header and tail, or all that lies past a break.
	lines[is_whole ? BH_CARRIER_FREE : BH_TORN] += row->resident_bytes - counted;
	row->free_bytes = lines[BH_CARRIER_FREE];
	row->block_bytes = is_whole || carrier->is_single ? row->block_bytes : carrier->used_bytes;
	reader->input.observer->progress(reader->input.observer, "reading carriers",
					 atomic_fetch_add(&count->done, 1),
					 reader->claims.carriers.count);
	return NULL;
}

static void sum_carriers(const struct count *count)
{
	struct bh_usage *usage = count->usage;
	const struct bh_store_reader *reader = count->reader;
	BH_EACH(instance, reader->instances)
		usage->allocators.at[instance->allocator].instance_count++;
	for (size_t i = 0; i < reader->claims.carriers.count; i++) {
		const struct bh_carrier *carrier = &reader->claims.carriers.at[i];
		const struct bh_carrier_row *row = &usage->carriers.at[i];
		struct bh_allocator *allocator = &usage->allocators.at[carrier->allocator];
		allocator->carrier_count++;
		allocator->abandoned_count += carrier->is_abandoned;
		allocator->single_block_count += carrier->is_single;
		allocator->carrier_bytes += row->size_bytes;
		allocator->block_bytes += row->block_bytes;
		allocator->block_count += row->block_count;
		allocator->resident_bytes += row->resident_bytes;
		allocator->free_bytes += row->free_bytes;
		if (carrier->is_sparse) {
			allocator->sparse_count++;
			allocator->sparse_bytes += row->size_bytes;
			allocator->sparse_block_bytes += row->block_bytes;
			allocator->sparse_free_bytes += row->free_bytes;
		}
		for (enum bh_line line = 0; line < BH_SHARES; line++) {
			if (count->lines[i][line])
				bh_usage_add(usage, line, allocator->name, count->lines[i][line]);
		}
		if (count->purposes[carrier->allocator].line == BH_NATIVE)
			usage->driver_bytes += count->lines[i][BH_NATIVE];
	}
}

// Threads note them in any order.
static int compare_pins(const void *a, const void *b)
{
	const struct bh_pin *left = a;
	const struct bh_pin *right = b;
	int by_owner = bh_order(bh_owner_key(left->owner), bh_owner_key(right->owner));
	return by_owner ? by_owner : strcmp(left->allocator, right->allocator);
}

static void list_pins(const struct bh_store_reader *reader, struct bh_usage *usage)
{
	struct bh_map numbers = {0};
	BH_EACH(pinning, reader->claims.pinnings) {
		const struct bh_carrier_row *row = &usage->carriers.at[pinning->carrier];
		if (!pinning->block_count ||
		    !reader->claims.carriers.at[pinning->carrier].is_sparse)
			continue;
		struct bh_pin *pin = BH_INDEXED(
			usage->pins, &numbers,
			bh_mix(bh_owner_key(pinning->owner), (uintptr_t)row->allocator),
			(struct bh_pin){.allocator = row->allocator, .owner = pinning->owner});
		pin->block_count += pinning->block_count;
		pin->carrier_count++;
		pin->free_bytes += row->free_bytes * pinning->block_count /
				   bh_max(row->block_count, pinning->block_count);
	}
	bh_map_deinit(&numbers);
	BH_SORT(usage->pins, compare_pins);
}

static void merge_tallies(struct count *count, bh_orphans *orphans)
{
	struct bh_usage *usage = count->usage;
	struct bh_map tagged = {0};
	struct bh_map unreached = {0};
	for (struct tally *tally = count->tallies;
	     tally < count->tallies + count->reader->input.jobs; tally++) {
		BH_EACH(group, tally->tagged)
			bh_block_groups_add(&usage->tagged, &tagged, *group, false);
		BH_EACH(group, tally->unreached)
			bh_block_groups_add(&usage->unreached, &unreached, *group, true);
		BH_EACH(orphan, tally->orphans)
			BH_PUSH(*orphans, *orphan);
		usage->delayed_heap_bytes += tally->delayed_heap_bytes;
		bh_window_deinit(&tally->window);
		free(tally->blocks.at);
		free(tally->orphans.at);
		free(tally->tagged.at);
		free(tally->unreached.at);
		bh_map_deinit(&tally->tagged_index);
		bh_map_deinit(&tally->unreached_index);
	}
	bh_map_deinit(&tagged);
	bh_map_deinit(&unreached);
}

// Carriers that are being emptied or filled are sparse only in passing. If there are enough to make
// a problem, only those count that are much the same a moment later.
static void confirm_sparse(struct bh_store_reader *reader)
{
	uint64_t free_bytes = 0;
	BH_EACH(carrier, reader->claims.carriers)
		free_bytes +=
			carrier->is_sparse
				? bh_less(bh_resident_bytes(&reader->residency, carrier->span),
					  carrier->used_bytes)
				: 0;
	if (!reader->input.is_running || free_bytes < reader->input.rss_bytes / MUCH_SHARE)
		return;
	struct bh_claims later = {0};
	bh_spans cached = {0};
	bh_sleep(SPARSE_WAIT);
	bh_list_carriers(reader, &later, &cached);
	BH_EACH(carrier, reader->claims.carriers) {
		const struct bh_carrier *now = bh_claims_carrier(&later, carrier->span.start);
		carrier->is_sparse &= now && now->is_sparse && now->used_bytes &&
				      now->used_bytes <= 2 * carrier->used_bytes &&
				      carrier->used_bytes <= 2 * now->used_bytes;
	}
	bh_claims_deinit(&later);
	free(cached.at);
}

static void count_carriers(struct bh_store_reader *reader, struct bh_usage *usage,
			   bh_orphans *orphans)
{
	size_t carrier_count = reader->claims.carriers.count;
	struct count count = {.reader = reader,
			      .usage = usage,
			      .tallies = bh_alloc(reader->input.jobs, sizeof(*count.tallies)),
			      .purposes =
				      bh_alloc(reader->allocators.count, sizeof(*count.purposes)),
			      .lines = bh_alloc(carrier_count, sizeof(*count.lines))};
	BH_EACH(name, reader->allocators) {
		count.purposes[usage->allocators.count] = purpose_of(*name);
		BH_PUSH(usage->allocators, (struct bh_allocator){.name = *name});
	}
	for (unsigned i = 0; i < reader->input.jobs; i++)
		bh_window_init(&count.tallies[i].window, reader->memory, &reader->residency);
	BH_RESERVE(usage->carriers, carrier_count);
	usage->carriers.count = carrier_count;
	BH_SORT(reader->claims.landmarks, bh_compare_words);
	bh_error_destroy(bh_parallel(reader->input.jobs, carrier_count, count_carrier, &count));
	confirm_sparse(reader);
	sum_carriers(&count);
	list_pins(reader, usage);
	merge_tallies(&count, orphans);
	free(count.tallies);
	free(count.purposes);
	free((void *)count.lines);
}

bool bh_has_all_allocators(const struct bh_store_reader *reader)
{
	static const char *const needed[] = {"eheap_alloc", "binary_alloc", "ets_alloc",
					     "fix_alloc",   "driver_alloc", "std_alloc",
					     "ll_alloc",    "sl_alloc"};
	for (size_t i = 0; i < BH_COUNT(needed); i++) {
		if (bh_allocator_index(reader, needed[i]) < 0)
			return false;
	}
	return true;
}

// What is in use was counted at its full size, which is nearly what is resident of it. Of what is
// free, any part may be.
static void forget_residency(struct bh_usage *usage)
{
	size_t kept = 0;
	BH_EACH(share, usage->shares) {
		if (!bh_line_is_free(share->line))
			usage->shares.at[kept++] = *share;
	}
	usage->shares.count = kept;
	BH_EACH(allocator, usage->allocators)
		allocator->resident_bytes = allocator->free_bytes = allocator->sparse_free_bytes =
			BH_UNKNOWN;
	BH_SORT_DOWN(usage->carriers, free_bytes);
	BH_EACH(carrier, usage->carriers)
		carrier->resident_bytes = carrier->free_bytes = BH_UNKNOWN;
	BH_SORT_DOWN(usage->pins, free_bytes);
	BH_EACH(pin, usage->pins)
		pin->free_bytes = BH_UNKNOWN;
}

struct bh_error *bh_count_all(struct bh_store_reader *reader, struct bh_usage *usage)
{
	reader->lacks_room |= !bh_claims_commit(&reader->claims);
	*usage = (struct bh_usage){
		.rss_bytes = reader->input.rss_bytes,
		.has_blocks = bh_has_all_allocators(reader) && !reader->lacks_room,
		.lacks_pages = reader->residency.is_assumed,
	};
	if (reader->lacks_room)
		bh_store_problem(reader,
				 "the VM's allocators were not read, since a map of their blocks "
				 "does not fit in --max-memory. What lies in them is unexplained");
	else if (!usage->has_blocks)
		bh_store_problem(reader, "the VM's allocators were not read: some are switched off "
					 "(+Mea min), or this build lays them out in a way that is "
					 "not known. What lies in them is unexplained");
	struct bh_fixed_sizes fixed;
	struct bh_claims *claims = &reader->claims;
	const struct bh_roots *roots = &reader->vm->roots;
	struct bh_text_sizes atoms = bh_measure_atoms(reader);
	bh_claim_around(claims, roots->process_slots, BH_USE_PROCESS);
	bh_claim_around(claims, roots->port_slots, BH_USE_VM);
	bh_claim_freed(reader, &fixed);
	bh_list_zombies(reader, usage);

	bh_orphans orphans = {0};
	if (!reader->lacks_room)
		count_carriers(reader, usage, &orphans);

	struct bh_error *error = bh_count_orphans(reader, &orphans, usage);
	bh_count_mappings(reader, usage, NULL);
	if (usage->lacks_pages)
		forget_residency(usage);
	bh_compute_figures(reader, &fixed, &atoms, usage);
	bh_block_groups_sort(&usage->tagged);
	bh_block_groups_sort(&usage->unreached);
	free(orphans.at);
	reader->vm->claims = NULL;
	return error;
}
