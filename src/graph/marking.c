// Sets markers to work on a process: one, or for a large heap as many as there are free threads.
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
