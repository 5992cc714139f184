// The counters of a running VM's allocators and tables, read again and again. `stores` are a
// reader's, opened without the blocks.
#pragma once

#include "model/stores.h"

struct bh_allocator_gauge {
	const char *name; // lasts as long as the stores
	uint64_t carrier_bytes, block_bytes;
};
typedef struct {
	BH_VEC(struct bh_allocator_gauge);
	uint64_t cached_bytes; // in segments that no allocator has, resident or not
} bh_allocator_gauges;

// Replaces `gauges`, with none if the allocators are turned off. Carriers outside the mappings that
// the reader was given are missed, so bring those up to date first.
void bh_gauge_allocators(struct bh_stores *stores, bh_allocator_gauges *gauges);
// What is in use outside the VM's carriers: in malloc, and in anonymous mappings. This one needs
// stores that were opened with their blocks.
uint64_t bh_gauge_malloc(struct bh_stores *stores);
// The same, with the pages that nothing explains: a library's mapping joins those, or leaves them,
// as carriers come and go beside it. BH_UNKNOWN without a page map.
uint64_t bh_gauge_outside(struct bh_stores *stores);
// Replaces `stores->tables`. False if some may be missing.
bool bh_gauge_tables(struct bh_stores *stores);
