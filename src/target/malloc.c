#include "target/malloc.h"

#include "base/text.h"

#define HEAP_ALIGNMENT (64 * BH_MIB)
#define CHUNK_ALIGNMENT 16
#define SMALLEST_CHUNK 32
#define SMALLEST_MAPPED_CHUNK (64 * BH_KIB)
#define LONGEST_PREAMBLE 2400 // a heap's header and an arena, in any version
#define TRIAL_CHUNKS 8

// The flags in a chunk's size.
enum {
	PREVIOUS_IS_USED = 1,
	IS_MAPPED = 2,
	FLAGS = 7
};

bool bh_malloc_is_known(const bh_mappings *mappings)
{
	BH_EACH(mapping, *mappings) {
		const char *name = basename(mapping->name);
		if (bh_starts_with(name, "libc.so.6") || bh_starts_with(name, "libc-2."))
			return true;
	}
	return false;
}

static bool is_main(const struct bh_mapping *mapping)
{
	return !strcmp(mapping->name, "[heap]");
}

// A thread's heap begins with its arena, the heap before it, its size and how much is writable.
struct bh_span bh_malloc_heap(struct bh_memory *memory, const struct bh_mapping *mapping,
			      bh_addr address)
{
	uint64_t head[4];
	if (is_main(mapping) && address == mapping->span.start)
		return mapping->span;
	if (address % HEAP_ALIGNMENT || !bh_read(memory, address, sizeof(head), head) ||
	    head[0] < HEAP_ALIGNMENT || head[0] % HEAP_ALIGNMENT > 64 || head[1] % HEAP_ALIGNMENT ||
	    !head[2] || head[2] > head[3] || head[3] > HEAP_ALIGNMENT || head[3] % BH_PAGE)
		return (struct bh_span){0};
	return (struct bh_span){address, bh_min(head[3], bh_span_end(mapping->span) - address)};
}

static uint64_t chunk_size(struct bh_window *window, bh_addr chunk, bh_addr end, uint64_t *flags)
{
	const uint64_t *word = chunk + SMALLEST_CHUNK <= end
				       ? bh_window_at(window, chunk + BH_WORD, BH_WORD)
				       : NULL;
	uint64_t size = word ? *word & ~(uint64_t)FLAGS : 0;
	*flags = word ? *word & FLAGS : 0;
	return size >= SMALLEST_CHUNK && size % CHUNK_ALIGNMENT == 0 && size <= end - chunk &&
			       !(*flags & IS_MAPPED)
		       ? size
		       : 0;
}

// How much comes before the first chunk depends on the version, so it is found by trying.
static bh_addr first_chunk(struct bh_window *window, bh_addr start, bh_addr end)
{
	for (bh_addr first = start; first < start + LONGEST_PREAMBLE; first += CHUNK_ALIGNMENT) {
		uint64_t flags = 0;
		uint64_t size = chunk_size(window, first, end, &flags);
		bh_addr at = first + size;
		size = flags & PREVIOUS_IS_USED ? size : 0;
		for (int left = TRIAL_CHUNKS; size && left && at + SMALLEST_CHUNK < end; left--) {
			size = chunk_size(window, at, end, &flags);
			at += size;
		}
		if (size)
			return first;
	}
	return end;
}

struct bh_span bh_malloc_walk(struct bh_window *window, const struct bh_mapping *mapping,
			      struct bh_span heap, bh_chunk_visitor *visit, void *context)
{
	bh_addr end = bh_span_end(heap);
	bh_addr at = heap.start;
	if (!is_main(mapping)) {
		end = heap.start + bh_min(bh_peek(window->memory, at + 2 * BH_WORD), heap.size);
		at += 4 * BH_WORD;
	}
	at = first_chunk(window, at, end);
	struct bh_span preamble = {heap.start, at < end ? at - heap.start : 0};
	// Only the next chunk says whether one is in use. The last is the free top of the heap.
	uint64_t flags = 0;
	for (uint64_t size = chunk_size(window, at, end, &flags), next = 0; size;
	     at += size, size = next) {
		next = chunk_size(window, at + size, end, &flags);
		if (next || at + size + SMALLEST_CHUNK >= end)
			visit(context, (struct bh_span){at, size}, !(flags & PREVIOUS_IS_USED));
	}
	return preamble;
}

uint64_t bh_malloc_mapped_chunk(struct bh_memory *memory, bh_addr address, uint64_t room)
{
	uint64_t head[2];
	if (address % BH_PAGE || !bh_read(memory, address, sizeof(head), head) || head[0] ||
	    head[1] % BH_PAGE != IS_MAPPED)
		return 0;
	uint64_t size = head[1] - IS_MAPPED;
	return size >= SMALLEST_MAPPED_CHUNK && size <= room ? size : 0;
}
