#include "erts/gauges.h"

#include "erts/stores/blocks.h"

#define SIZE_MASK ((((uint64_t)1 << 46) - 1) & ~(uint64_t)7) // of the word before a block

void bh_gauge_allocators(struct bh_stores *stores, bh_allocator_gauges *gauges)
{
	struct bh_store_reader *reader = BH_CONTAINER(stores, struct bh_store_reader, stores);
	struct bh_claims claims = {0};
	bh_spans cached = {0};
	bh_list_carriers(reader, &claims, &cached);
	gauges->count = gauges->cached_bytes = 0;
	BH_EACH(segment, cached)
		gauges->cached_bytes += segment->size;
	BH_EACH(name, reader->allocators)
		BH_PUSH(*gauges, (struct bh_allocator_gauge){.name = *name});
	BH_EACH(carrier, claims.carriers) {
		struct bh_allocator_gauge *gauge = &gauges->at[carrier->allocator];
		bh_addr block = carrier->span.start + carrier->header_bytes;
		gauge->carrier_bytes += carrier->span.size;
		gauge->block_bytes += carrier->is_single
					      ? bh_min(bh_peek(reader->memory, block) & SIZE_MASK,
						       carrier->span.size)
					      : carrier->used_bytes;
	}
	bh_claims_deinit(&claims);
	free(cached.at);
}

uint64_t bh_gauge_malloc(struct bh_stores *stores)
{
	struct bh_store_reader *reader = BH_CONTAINER(stores, struct bh_store_reader, stores);
	struct bh_usage usage = {.rss_bytes = reader->input.rss_bytes,
				 .has_blocks = bh_has_all_allocators(reader)};
	bh_count_mappings(reader, &usage, NULL);
	uint64_t bytes = bh_less(bh_usage_line(&usage, BH_NATIVE), usage.malloc_free_bytes);
	bh_usage_deinit(&usage);
	return bytes;
}

uint64_t bh_gauge_outside(struct bh_stores *stores)
{
	struct bh_store_reader *reader = BH_CONTAINER(stores, struct bh_store_reader, stores);
	if (reader->residency.is_assumed || !bh_has_all_allocators(reader))
		return BH_UNKNOWN;
	struct bh_usage usage = {.rss_bytes = reader->input.rss_bytes, .has_blocks = true};
	bh_count_mappings(reader, &usage, NULL);
	uint64_t known = usage.malloc_free_bytes;
	for (enum bh_line line = 0; line < BH_LINES; line++)
		known += line == BH_NATIVE ? 0 : bh_known(bh_usage_line(&usage, line));
	BH_EACH(carrier, reader->claims.carriers)
		known += bh_resident_bytes(&reader->residency, carrier->span);
	bh_usage_deinit(&usage);
	return bh_less(reader->input.rss_bytes, known);
}

bool bh_gauge_tables(struct bh_stores *stores)
{
	bh_strings_deinit(&stores->problems);
	bool is_listed = bh_list_tables(BH_CONTAINER(stores, struct bh_store_reader, stores));
	if (!is_listed)
		stores->tables.count = 0;
	return is_listed && !stores->problems.count;
}
