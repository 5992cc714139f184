#include "graph/marker.h"

#define WINDOW 16 // terms being fetched from memory while earlier ones are looked at
#define FEW_CHILDREN 4096
#define SHARING_INTERVAL 8192 // terms

// The functions that take `is_joint` are compiled twice, so that a lone thread pays for no atomics.
#define SPECIALISED static inline __attribute__((always_inline))

static void note_handle(struct bh_marker *marker, const uint64_t *words)
{
	struct bh_process *process = marker->process;
	const struct bh_binary *binary =
		bh_process_binary(process, words[process->node->encoding.handle_binary]);
	if (!binary ||
	    __atomic_fetch_add(&marker->marks->live_handles[binary - process->binaries.at], 1,
			       __ATOMIC_RELAXED))
		return;
	marker->reach->all_binary_bytes += binary->size_bytes;
	marker->reach->binary_bytes += bh_is_exclusive(binary) ? binary->size_bytes : 0;
}

// A wide tuple may have few pointers. Each child is written, whether or not it stays.
static void make_room(struct bh_marker *marker, const bh_term *children, uint64_t count)
{
	uint64_t pointers = count <= FEW_CHILDREN ? count : 1;
	for (uint64_t i = 0; count > FEW_CHILDREN && i < count; i++)
		pointers += bh_is_pointer(children[i]);
	BH_RESERVE(marker->stack, pointers);
}

// Counts one more referrer. True if it is the first.
SPECIALISED bool count_referrer(struct bh_marker *marker, uint64_t index, uint8_t seen,
				bool is_joint)
{
	uint8_t *count = &marker->marks->counts[index];
	while (seen < UINT8_MAX) {
		if (!is_joint)
			*count = seen + 1;
		if (!is_joint || __atomic_compare_exchange_n(count, &seen, seen + 1, true,
							     __ATOMIC_RELAXED, __ATOMIC_RELAXED))
			return !seen;
	}
	++*bh_map_at(marker->overflow, index);
	return false;
}

SPECIALISED void mark_term(struct bh_marker *marker, bh_term term, const struct bh_place *place,
			   bool is_joint)
{
	struct bh_marks *marks = marker->marks;
	const struct bh_node *node = marker->process->node;
	uint8_t seen = __atomic_load_n(&marks->counts[place->index], __ATOMIC_RELAXED);
	if (seen) {
		count_referrer(marker, place->index, seen, is_joint);
		return;
	}
	struct bh_box box = bh_measure(&node->encoding, term, place->words, place->available);
	if (!box.kind || box.words > bh_min(place->available, marker->words_left)) {
		marker->reach->faults++;
		return;
	}
	if (!count_referrer(marker, place->index, 0, is_joint))
		return;
	marker->words_left -= box.words;
	if (box.kind >= BH_HANDLE && marks->live_handles)
		BH_PUSH(*marker->binary_terms, term);
	if (box.kind == BH_HANDLE)
		note_handle(marker, place->words);
	const bh_term *children = place->words + box.first;
	// A list never leaves much on the stack, so its elements are set aside for the others.
	if (is_joint && box.kind == BH_CONS && bh_is_pointer(children[0]) &&
	    bh_exchange_is_short(marker->exchange)) {
		BH_PUSH(marker->parcel, *children++);
		box.count--;
	}
	if (marker->stack.capacity - marker->stack.count < box.count)
		make_room(marker, children, box.count);
	const struct bh_span literals = marker->process->foreign;
	bh_term *top = marker->stack.at + marker->stack.count;
	for (uint64_t i = box.count; i--;) {
		bh_term child = children[i];
		*top = child;
		top += bh_is_pointer(child) & (child - literals.start >= literals.size);
	}
	marker->stack.count = (size_t)(top - marker->stack.at);
}

// Takes every other term, since those at the bottom of the stack lead to the most.
static void share(struct bh_marker *marker)
{
	bh_words *stack = &marker->stack;
	if (bh_exchange_is_short(marker->exchange)) {
		size_t kept = 0;
		for (size_t i = 0; i < stack->count; i++) {
			if (i % 2)
				BH_PUSH(marker->parcel, stack->at[i]);
			else
				stack->at[kept++] = stack->at[i];
		}
		stack->count = kept;
	}
	if (marker->parcel.count)
		bh_exchange_give(marker->exchange, &marker->parcel);
}

// Order does not matter here, so terms wait in a short queue while their words are fetched.
SPECIALISED void drain(struct bh_marker *marker, bool is_joint)
{
	struct {
		bh_term term;
		struct bh_place place;
	} window[WINDOW];
	uint64_t words_before = marker->words_left;
	for (size_t head = 0, tail = 0; head != tail || marker->stack.count;) {
		while (marker->stack.count && tail - head < WINDOW) {
			bh_term term = marker->stack.at[--marker->stack.count];
			struct bh_place *place = &window[tail % WINDOW].place;
			if (!bh_locate(marker->process, term, place)) {
				marker->reach->faults +=
					!bh_is_literal(marker->process->node, term);
				continue;
			}
			window[tail++ % WINDOW].term = term;
			__builtin_prefetch(place->words);
			__builtin_prefetch(&marker->marks->counts[place->index], 1);
		}
		if (head == tail)
			continue;
		mark_term(marker, window[head % WINDOW].term, &window[head % WINDOW].place,
			  is_joint);
		if (++head % SHARING_INTERVAL == 0 && is_joint)
			share(marker);
	}
	marker->reach->words += words_before - marker->words_left;
}

void bh_marker_drain(struct bh_marker *marker)
{
	if (!marker->exchange) {
		drain(marker, false);
		return;
	}
	drain(marker, true);
	while (marker->parcel.count) {
		bh_words empty = marker->stack;
		marker->stack = marker->parcel;
		marker->parcel = empty;
		drain(marker, true);
	}
}
