#include "erts/stores/unused.h"

#include "erts/stores/blocks.h"

#define LEAST_UNUSED (32 * BH_KIB)
#define HEAD_BYTES 256 // of a free block, with its links; or of a carrier that a segment was
#define FREE_SHARE 4   // a carrier with less of it free is not worth walking
#define BLOCKS_AT_A_TIME 4096

// The last word of a free block has its size.
static void add_inside(bh_spans *pages, struct bh_span span)
{
	if (span.size < LEAST_UNUSED)
		return;
	bh_addr start = bh_round_up(span.start + HEAD_BYTES, BH_PAGE);
	bh_addr end = (bh_span_end(span) - BH_WORD) / BH_PAGE * BH_PAGE;
	BH_PUSH(*pages, (struct bh_span){.start = start, .size = end - start});
}

static void add_free_blocks(const struct bh_store_reader *reader, struct bh_window *window,
			    const struct bh_carrier *carrier, bh_spans *pages)
{
	size_t count_before = pages->count;
	bh_blocks blocks = {0};
	bool is_whole = true;
	bh_addr next = 0;
	do {
		is_whole =
			bh_walk_blocks(reader, window, carrier, &next, BLOCKS_AT_A_TIME, &blocks);
		BH_EACH(block, blocks) {
			if (block->is_free)
				add_inside(pages, block->span);
		}
	} while (is_whole && next);
	pages->count = is_whole ? pages->count : count_before;
	free(blocks.at);
}

void bh_list_unused(struct bh_stores *stores, const bh_spans *resident, bh_spans *pages)
{
	struct bh_store_reader *reader = BH_CONTAINER(stores, struct bh_store_reader, stores);
	struct bh_claims claims = {0};
	bh_spans cached = {0};
	bh_list_carriers(reader, &claims, &cached);
	BH_EACH(segment, cached)
		add_inside(pages, *segment);

	struct bh_residency residency;
	struct bh_window window;
	bh_residency_init(&residency, resident, NULL);
	bh_window_init(&window, reader->memory, &residency);
	BH_EACH(carrier, claims.carriers) {
		uint64_t bytes = bh_resident_bytes(&residency, carrier->span);
		if (!carrier->is_single &&
		    bh_less(bytes, carrier->used_bytes) >= bh_max(LEAST_UNUSED, bytes / FREE_SHARE))
			add_free_blocks(reader, &window, carrier, pages);
	}
	bh_spans_merge(pages);
	bh_window_deinit(&window);
	bh_residency_deinit(&residency);
	bh_claims_deinit(&claims);
	free(cached.at);
}
