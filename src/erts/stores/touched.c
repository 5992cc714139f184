// Under gVisor, reading a page that the node has never touched gives the node that page. So a copy
// of all that is mapped could double its size. What is copied instead is what the VM's own
// structures show to be in use, and every page that was read to find that out.
#include "erts/stores/touched.h"

#include "erts/code_tables.h"
#include "erts/node.h"
#include "erts/stores/blocks.h"
#include "erts/stores/stores.h"

#define LARGE_BLOCK (64 * BH_KIB)
#define FILL_STEP BH_MIB

struct listing {
	struct bh_memory memory; // notes what is read through it
	struct bh_memory *source;
	struct bh_store_reader *reader;
	bh_spans read;   // so far
	bh_spans used;   // what blocks and chunks hold
	bh_spans unused; // the room in heaps, which lies within those
};

// Whole pages. The list is merged whenever it is full, and so stays short.
static void add_pages(bh_spans *pages, struct bh_span span)
{
	bh_addr start = span.start / BH_PAGE * BH_PAGE;
	if (pages->count == pages->capacity) {
		bh_spans_merge(pages);
		BH_RESERVE(*pages, pages->count);
	}
	BH_PUSH(*pages, (struct bh_span){start, bh_round_up(bh_span_end(span), BH_PAGE) - start});
}

static bool read_and_note(struct bh_memory *self, bh_addr address, size_t size, void *out)
{
	struct listing *listing = BH_CONTAINER(self, struct listing, memory);
	if (!bh_read(listing->source, address, size, out))
		return false;
	add_pages(&listing->read, (struct bh_span){address, size});
	return true;
}

// A binary that is appended to, and a NIF's buffer, are filled from their start. They are taken to
// end at a page of zeros, if their mapping has that much which is not resident.
static struct bh_span filled_part(struct listing *listing, struct bh_span block)
{
	static const char zeros[BH_PAGE];
	const struct bh_mapping *mapping =
		bh_mappings_find(listing->reader->input.mappings, block.start);
	uint64_t absent_bytes = mapping ? mapping->absent_bytes : 0;
	char page[BH_PAGE];
	// gVisor counts as resident the whole of each 2 MiB that has a touched page.
	uint64_t done = bh_max(FILL_STEP, bh_less(block.size, absent_bytes + 4 * FILL_STEP));
	for (; done + BH_PAGE <= block.size; done += FILL_STEP) {
		if (!bh_read(listing->source, block.start + done, BH_PAGE, page) ||
		    !memcmp(page, zeros, BH_PAGE))
			return (struct bh_span){block.start, absent_bytes ? done : block.size};
	}
	return block;
}

// Free blocks between others count, since on a running node they may be in use by the time that
// they are copied. But a large heap that is free, or that a collection is filling, may be mostly
// untouched.
static void add_carrier(struct listing *listing, const struct bh_carrier *carrier,
			const bh_blocks *blocks)
{
	const struct bh_store_reader *reader = listing->reader;
	const char *allocator = reader->allocators.at[carrier->allocator];
	bool has_heaps = !strcmp(allocator, "eheap_alloc");
	bool has_buffers = !strcmp(allocator, "binary_alloc") || !strcmp(allocator, "driver_alloc");
	BH_EACH(block, *blocks) {
		bool is_large_heap = has_heaps && block->span.size >= LARGE_BLOCK;
		if ((block->is_free && block == &BH_LAST(*blocks)) ||
		    (is_large_heap &&
		     !bh_claims_use(&reader->claims, carrier, block->span.start + BH_WORD)))
			continue;
		add_pages(&listing->used, has_buffers && carrier->is_single
						  ? filled_part(listing, block->span)
						  : block->span);
	}
}

static void add_carriers(struct listing *listing)
{
	const struct bh_store_reader *reader = listing->reader;
	struct bh_window window;
	bh_blocks blocks = {0};
	bh_window_init(&window, reader->memory, &reader->residency);
	BH_EACH(carrier, reader->claims.carriers) {
		bh_walk_carrier(reader, &window, carrier, &blocks);
		add_carrier(listing, carrier, &blocks);
	}
	bh_window_deinit(&window);
	free(blocks.at);
}

static void add_code(struct listing *listing)
{
	bh_spans ranges = {0};
	for (size_t i = 0; i < BH_CODE_INDEXES; i++)
		bh_code_ranges(listing->reader->vm, i, &ranges);
	// A module's constants and line table may lie outside its range, and the code that all
	// modules share lies before them.
	BH_EACH(range, ranges) {
		const struct bh_mapping *mapping =
			bh_mappings_find(listing->reader->input.mappings, range->start);
		if (!mapping || !bh_mapping_is_generated(mapping))
			continue;
		uint64_t size =
			bh_span_end(*range) + range->size + LARGE_BLOCK - mapping->span.start;
		add_pages(&listing->used,
			  (struct bh_span){mapping->span.start, bh_min(size, mapping->span.size)});
	}
	free(ranges.at);
}

static void add_outside_carriers(struct listing *listing)
{
	struct bh_usage usage = {.has_blocks = bh_has_all_allocators(listing->reader)};
	struct bh_fixed_sizes fixed;
	bh_claim_freed(listing->reader, &fixed);
	bh_count_mappings(listing->reader, &usage, &listing->used);
	bh_usage_deinit(&usage);
}

void bh_list_touched(const struct bh_vm *vm, const struct bh_store_input *input, bh_spans *pages)
{
	struct listing listing = {.memory = {.read = read_and_note}, .source = input->memory};
	struct bh_store_input noted = *input;
	noted.memory = &listing.memory;
	noted.jobs = 1;
	struct bh_vm *own = bh_vm_create(&vm->profile, &vm->roots, noted.memory);
	struct bh_stores *stores = bh_stores_create(own, &noted);
	listing.reader = BH_CONTAINER(stores, struct bh_store_reader, stores);
	bh_error_destroy(bh_claim_heaps(listing.reader, &listing.unused));
	add_carriers(&listing);
	add_code(&listing);
	add_outside_carriers(&listing);
	stores->operations->destroy(stores);
	bh_vm_destroy(own);

	struct bh_residency used;
	bh_spans_merge(&listing.used);
	bh_spans_merge(&listing.unused);
	bh_residency_init(&used, &listing.used, &listing.unused);
	BH_EACH(span, used.runs)
		add_pages(pages, *span);
	BH_EACH(span, listing.read)
		add_pages(pages, *span);
	bh_spans_merge(pages);
	bh_residency_deinit(&used);
	free(listing.read.at);
	free(listing.used.at);
	free(listing.unused.at);
}
