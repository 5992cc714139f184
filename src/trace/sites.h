// Large allocations, summed by the line that made them. A zeroed one is empty.
#pragma once

#include "base/map.h"
#include "base/vec.h"

#include <jansson.h>

struct bh_call_site {
	uint64_t count, total_bytes, largest_bytes;
	json_t *largest; // that event
};

struct bh_sites {
	BH_VEC(struct bh_call_site) rows;
	struct bh_map index;
	bool by_whole_stack; // rather than by its innermost frames
};

uint64_t bh_site_key(const json_t *allocation); // the same for all of one site
void bh_sites_add(struct bh_sites *sites, json_t *allocation);
void bh_sites_conclude(struct bh_sites *sites,
		       json_t *events); // appends "site" events, largest first
void bh_sites_deinit(struct bh_sites *sites);
