#include "graph/marks.h"

#include "base/parallel.h"
#include "base/sort.h"
#include "graph/marker.h"

#define LARGE_HEAP_WORDS (2 * BH_MIB) // from which it pays to start threads
#define SEEDS_AT_A_TIME 1024

// One round of marking: from the roots and the rows, or from the messages.
struct round {
	struct bh_marks *marks;
	struct bh_reach *reach;
	bool is_mailbox;
	atomic_size_t next_seed;
	struct bh_exchange exchange; // its lock also guards the marks, while a thread adds its own
};

static void add_root(void *context, bh_term root)
{
	struct bh_marker *marker = context;
	if (bh_is_pointer(root))
		BH_PUSH(marker->stack, root);
}

void bh_each_root(const struct bh_process *process, void (*visit)(void *context, bh_term root),
		  void *context)
{
	BH_EACH(frame, process->frames) {
		for (uint64_t i = 0; i < frame->slot_count; i++)
			visit(context, frame->slots[i]);
	}
	const bh_words *lists[] = {&process->arguments, &process->dictionary, &process->vm_roots};
	for (size_t i = 0; i < BH_COUNT(lists); i++) {
		BH_EACH(root, *lists[i])
			visit(context, *root);
	}
}

// One at a time, since each row or message may be an area, and those are found fastest in order.
static void mark_seeds(struct round *round, struct bh_marker *marker)
{
	const struct bh_process *process = marker->process;
	size_t count = round->is_mailbox ? process->messages.count : process->rows.count;
	for (size_t first = 0;
	     count && (first = atomic_fetch_add(&round->next_seed, SEEDS_AT_A_TIME)) < count;) {
		for (size_t i = first; i < bh_min(first + SEEDS_AT_A_TIME, count); i++) {
			add_root(marker, round->is_mailbox ? process->messages.at[i].term
							   : process->rows.at[i].term);
			bh_marker_drain(marker);
		}
	}
}

static void mark_share(struct round *round, struct bh_marker *marker, bool is_first)
{
	if (is_first && !round->is_mailbox) {
		bh_each_root(marker->process, add_root, marker);
		bh_marker_drain(marker);
	}
	mark_seeds(round, marker);
	while (marker->exchange && bh_exchange_take(marker->exchange, &marker->stack))
		bh_marker_drain(marker);
	free(marker->stack.at);
	free(marker->parcel.at);
}

static void add_findings(struct round *round, const struct bh_marker *marker)
{
	struct bh_marks *marks = round->marks;
	round->reach->words += marker->reach->words;
	round->reach->binary_bytes += marker->reach->binary_bytes;
	round->reach->all_binary_bytes += marker->reach->all_binary_bytes;
	round->reach->faults += marker->reach->faults;
	marks->overflow.zero_value += marker->overflow->zero_value;
	for (size_t i = 0; i < marker->overflow->capacity; i++)
		*bh_map_at(&marks->overflow, marker->overflow->entries[i].key) +=
			marker->overflow->entries[i].value;
	BH_EACH(term, *marker->binary_terms)
		BH_PUSH(marks->binary_terms, *term);
}

static struct bh_error *mark_jointly(void *context, size_t index, unsigned worker)
{
	(void)worker;
	struct round *round = context;
	struct bh_process process = *round->marks->process;
	struct bh_reach reach = {0};
	struct bh_map overflow = {0};
	bh_words binary_terms = {0};
	struct bh_marker marker = {.marks = round->marks,
				   .process = &process,
				   .words_left = process.area_words,
				   .reach = &reach,
				   .overflow = &overflow,
				   .binary_terms = &binary_terms,
				   .exchange = &round->exchange};
	// The first has been joined for, or the others could leave before it has begun.
	if (index)
		bh_exchange_join(&round->exchange);
	mark_share(round, &marker, !index);
	pthread_mutex_lock(&round->exchange.lock);
	add_findings(round, &marker);
	pthread_mutex_unlock(&round->exchange.lock);
	bh_map_deinit(&overflow);
	free(binary_terms.at);
	return NULL;
}

// A large heap gives the same marks on any number of threads.
static void mark(struct bh_marks *marks, struct bh_reach *reach)
{
	struct bh_process *process = marks->process;
	struct round round = {
		.marks = marks, .reach = reach, .is_mailbox = reach == &marks->mailbox};
	bool is_large = process->area_words >= LARGE_HEAP_WORDS;
	unsigned jobs = is_large ? bh_free_jobs() : 1;
	size_t first_binary_term = marks->binary_terms.count;
	uint64_t most_words = bh_less(process->area_words, marks->roots.words);
	if (jobs > 1) {
		bh_exchange_init(&round.exchange, jobs);
		bh_exchange_join(&round.exchange);
		bh_error_destroy(bh_parallel(jobs, jobs, mark_jointly, &round));
		bh_exchange_deinit(&round.exchange);
		reach->faults += reach->words > most_words;
	} else {
		mark_share(&round,
			   &(struct bh_marker){.marks = marks,
					       .process = process,
					       .words_left = most_words,
					       .reach = reach,
					       .overflow = &marks->overflow,
					       .binary_terms = &marks->binary_terms},
			   true);
	}
	if (is_large && marks->binary_terms.count)
		bh_sort_words(marks->binary_terms.at + first_binary_term,
			      marks->binary_terms.count - first_binary_term);
}

void bh_marks_init(struct bh_marks *marks, struct bh_process *process)
{
	size_t size = bh_round_up(process->area_words + 1, BH_RANK_BLOCK);
	*marks = (struct bh_marks){
		.process = process, .counts = bh_bulk_create(size), .counts_size = size};
	if (process->binaries.count)
		marks->live_handles =
			bh_alloc(process->binaries.count, sizeof(*marks->live_handles));
	mark(marks, &marks->roots);
	marks->root_binary_terms = marks->binary_terms.count;
	if (process->messages.count)
		mark(marks, &marks->mailbox);
}

static size_t ranks_size(const struct bh_marks *marks)
{
	return marks->counts_size / BH_RANK_BLOCK * sizeof(*marks->ranks);
}

void bh_marks_deinit(struct bh_marks *marks)
{
	bh_bulk_destroy(marks->counts, marks->counts_size);
	bh_map_deinit(&marks->overflow);
	free(marks->live_handles);
	free(marks->binary_terms.at);
	bh_bulk_destroy(marks->ranks, ranks_size(marks));
}

// For eight counts, a bit for each that is above 1.
static uint64_t shared_bits(uint64_t counts)
{
	uint64_t tops = (((counts & 0x7e7e7e7e7e7e7e7eU) + 0x7e7e7e7e7e7e7e7eU) | counts) &
			0x8080808080808080U;
	return tops * 0x0002040810204081U >> 56;
}

void bh_marks_rank(struct bh_marks *marks)
{
	if (marks->ranks)
		return;
	marks->ranks = bh_bulk_create(ranks_size(marks));
	for (size_t at = 0; at < marks->counts_size; at += BH_RANK_BLOCK) {
		uint64_t shared = 0;
		for (size_t i = 0; i < BH_RANK_BLOCK; i += BH_WORD)
			shared |= shared_bits(bh_load(marks->counts, at + i, BH_WORD)) << i;
		marks->ranks[at / BH_RANK_BLOCK] =
			(struct bh_rank_block){shared, marks->shared_count};
		marks->shared_count += (uint64_t)__builtin_popcountll(shared);
	}
}

uint64_t bh_marks_referrers(const struct bh_marks *marks, uint64_t index)
{
	uint64_t count = marks->counts[index];
	return count < UINT8_MAX ? count : count + bh_map_get(&marks->overflow, index);
}

bool bh_is_resource_live(const struct bh_marks *marks, size_t index)
{
	struct bh_process *process = marks->process;
	struct bh_place place;
	if (index >= process->resource_terms.count)
		return index < bh_less(process->resources.count, process->dead_resource_count);
	return process->vitals.has_hidden_roots ||
	       !bh_locate(process, process->resource_terms.at[index], &place) ||
	       marks->counts[place.index];
}

struct bh_error *bh_ring_fault(void)
{
	return bh_error_create(BH_CORRUPT,
			       "the terms of the process are damaged: they form a ring");
}
