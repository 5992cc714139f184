#include "os/malloc.h"

#include "base/text.h"

// Heaps are aligned to their largest size. With glibc.malloc.hugetlb=2, some versions make that
// four huge pages.
#define HEAP_ALIGNMENT (8 * BH_MIB)
#define CHUNK_HEADER 16
#define CHUNK_ALIGNMENT 16
#define SMALLEST_CHUNK 32
#define SMALLEST_BARE_HEAP BH_MIB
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
// Returns the last of those, or 0.
static uint64_t thread_heap_size(struct bh_memory *memory, bh_addr address)
{
	uint64_t head[4];
	if (address % HEAP_ALIGNMENT || !bh_read(memory, address, sizeof(head), head) ||
	    head[0] < HEAP_ALIGNMENT || head[0] % HEAP_ALIGNMENT > 64 || head[1] % HEAP_ALIGNMENT ||
	    !head[2] || head[2] > head[3] || head[3] > BH_LARGEST_MALLOC_HEAP || head[3] % BH_PAGE)
		return 0;
	return head[3];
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

// Where it cannot use brk, or with glibc.malloc.hugetlb=2, the first arena grows by mappings that
// have nothing but chunks, and perhaps two empty headers at their end. Returns the size of one, or
// 0.
static uint64_t bare_heap_size(struct bh_window *window, bh_addr start, bh_addr end)
{
	uint64_t flags = 0;
	const uint64_t *head = start % BH_PAGE ? NULL : bh_window_at(window, start, CHUNK_HEADER);
	if (!head || head[0] || (head[1] & FLAGS) != PREVIOUS_IS_USED)
		return 0;
	bh_addr at = start;
	uint64_t count = 0;
	for (uint64_t step = 0; (step = chunk_size(window, at, end, &flags)); count++)
		at += step;
	uint64_t size = bh_round_up(at - start, BH_PAGE);
	bool ends_well = start + size - at <= SMALLEST_CHUNK;
	return size >= SMALLEST_BARE_HEAP && (ends_well || count >= TRIAL_CHUNKS) ? size : 0;
}

struct bh_span bh_malloc_heap(struct bh_window *window, const struct bh_mapping *mapping,
			      bh_addr address)
{
	if (is_main(mapping) && address == mapping->span.start)
		return mapping->span;
	bh_addr end = bh_span_end(mapping->span);
	uint64_t size = thread_heap_size(window->memory, address);
	return (struct bh_span){address, size ? bh_min(size, end - address)
					      : bare_heap_size(window, address, end)};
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

struct bh_span bh_malloc_walk(struct bh_window *window, struct bh_span heap,
			      bh_chunk_visitor *visit, void *context)
{
	bh_addr end = bh_span_end(heap);
	bh_addr at = heap.start;
	if (thread_heap_size(window->memory, at)) {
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

// A mapped chunk begins with its distance from the start of its pages, and its size. Up to glibc
// 2.42 that size reaches to their end. From 2.43 it stops a header short of it, and the lowest bit
// of the distance marks huge pages. Returns the size of the pages, or 0.
static uint64_t mapped_size(const uint64_t *page, uint64_t offset)
{
	const uint64_t *head = page + offset / BH_WORD;
	uint64_t end = offset + head[1] - IS_MAPPED;
	if ((head[0] & ~(uint64_t)1) != offset || (head[1] & FLAGS) != IS_MAPPED)
		return 0;
	return end % BH_PAGE == 0 ? end : (end + CHUNK_HEADER) % BH_PAGE ? 0 : end + CHUNK_HEADER;
}

// memalign moves the chunk up from the start of its pages. The first header stays there, but
// realloc updates only the second.
uint64_t bh_malloc_mapped_chunk(struct bh_memory *memory, bh_addr address, uint64_t room)
{
	uint64_t page[BH_PAGE / BH_WORD];
	if (address % BH_PAGE || !bh_read(memory, address, CHUNK_HEADER, page) ||
	    !mapped_size(page, 0) || !bh_read(memory, address, sizeof(page), page))
		return 0;
	uint64_t size = 0;
	for (uint64_t alignment = CHUNK_ALIGNMENT; alignment <= BH_PAGE; alignment *= 2) {
		uint64_t found = mapped_size(page, alignment - CHUNK_HEADER);
		size = found ? found : size;
	}
	return size <= room ? size : 0;
}
