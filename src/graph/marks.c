#include "graph/marks.h"

#define WINDOW 16 // terms being fetched from memory while earlier ones are looked at
#define FEW_CHILDREN 4096

struct marker {
	struct bh_marks *marks;
	struct bh_reach *reach;
	bh_words stack;
	uint64_t words_left; // terms that overlap could otherwise take quadratic time
};

static void note_handle(struct marker *marker, const uint64_t *words)
{
	struct bh_process *process = marker->marks->process;
	const struct bh_binary *binary =
		bh_process_binary(process, words[process->node->encoding.handle_binary]);
	if (!binary || marker->marks->live_handles[binary - process->binaries.at]++)
		return;
	marker->reach->all_binary_bytes += binary->size_bytes;
	marker->reach->binary_bytes += bh_is_exclusive(binary) ? binary->size_bytes : 0;
}

// A wide tuple may have few pointers. Each child is written, whether or not it stays.
static void make_room(struct marker *marker, const bh_term *children, uint64_t count)
{
	uint64_t pointers = count <= FEW_CHILDREN ? count : 1;
	for (uint64_t i = 0; count > FEW_CHILDREN && i < count; i++)
		pointers += bh_is_pointer(children[i]);
	BH_RESERVE(marker->stack, pointers);
}

static inline void mark_term(struct marker *marker, bh_term term, const struct bh_place *place)
{
	struct bh_marks *marks = marker->marks;
	const struct bh_node *node = marks->process->node;
	uint8_t *count = &marks->counts[place->index];
	if (*count) {
		if (*count < UINT8_MAX)
			++*count;
		else
			++*bh_map_at(&marks->overflow, place->index);
		return;
	}
	struct bh_box box = bh_measure(&node->encoding, term, place->words, place->available);
	if (!box.kind || box.words > bh_min(place->available, marker->words_left)) {
		marker->reach->faults++;
		return;
	}
	*count = 1;
	marker->words_left -= box.words;
	if (box.kind >= BH_HANDLE && marks->live_handles)
		BH_PUSH(marks->binary_terms, term);
	if (box.kind == BH_HANDLE)
		note_handle(marker, place->words);
	const bh_term *children = place->words + box.first;
	if (marker->stack.capacity - marker->stack.count < box.count)
		make_room(marker, children, box.count);
	const struct bh_span literals = marks->process->foreign;
	bh_term *top = marker->stack.at + marker->stack.count;
	for (uint64_t i = box.count; i--;) {
		bh_term child = children[i];
		*top = child;
		top += bh_is_pointer(child) & (child - literals.start >= literals.size);
	}
	marker->stack.count = (size_t)(top - marker->stack.at);
}

// Order does not matter here, so terms wait in a short queue while their words are fetched.
static void drain(struct marker *marker)
{
	struct bh_marks *marks = marker->marks;
	struct {
		bh_term term;
		struct bh_place place;
	} window[WINDOW];
	uint64_t words_before = marker->words_left;
	for (size_t head = 0, tail = 0; head != tail || marker->stack.count;) {
		while (marker->stack.count && tail - head < WINDOW) {
			bh_term term = marker->stack.at[--marker->stack.count];
			struct bh_place *place = &window[tail % WINDOW].place;
			if (!bh_locate(marks->process, term, place)) {
				marker->reach->faults += !bh_is_literal(marks->process->node, term);
				continue;
			}
			window[tail++ % WINDOW].term = term;
			__builtin_prefetch(place->words);
			__builtin_prefetch(&marks->counts[place->index], 1);
		}
		if (head != tail) {
			mark_term(marker, window[head % WINDOW].term, &window[head % WINDOW].place);
			head++;
		}
	}
	marker->reach->words += words_before - marker->words_left;
}

static void add_root(void *context, bh_term root)
{
	struct marker *marker = context;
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

void bh_marks_init(struct bh_marks *marks, struct bh_process *process)
{
	size_t size = bh_round_up(process->area_words + 1, BH_RANK_BLOCK);
	*marks = (struct bh_marks){
		.process = process, .counts = bh_bulk_create(size), .counts_size = size};
	if (process->binaries.count)
		marks->live_handles =
			bh_alloc(process->binaries.count, sizeof(*marks->live_handles));
	struct marker marker = {
		.marks = marks, .reach = &marks->roots, .words_left = process->area_words};
	bh_each_root(process, add_root, &marker);
	drain(&marker);
	// One at a time, since each row is an area, and those are found fastest in order.
	BH_EACH(row, process->rows) {
		add_root(&marker, row->term);
		drain(&marker);
	}
	marker.reach = &marks->mailbox;
	marks->root_binary_terms = marks->binary_terms.count;
	BH_EACH(message, process->messages) {
		add_root(&marker, message->term);
		drain(&marker);
	}
	free(marker.stack.at);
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
