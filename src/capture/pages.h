// The pages of a target that are worth keeping: resident, and writable or generated code.
#pragma once

#include "target/executable.h"

struct bh_page_run {
	bh_addr address;       // where the target uses them
	struct bh_span source; // where to read them: generated code is mapped twice
};

struct bh_pages {
	bh_mappings mappings;
	BH_VEC(struct bh_page_run) runs; // by address
	bh_spans resident, swapped;      // of every mapping
	uint64_t rss_bytes;              // as the kernel counts them
	uint64_t total_bytes;            // of the runs
};

struct bh_error *bh_pages_init(struct bh_pages *pages, pid_t pid, struct bh_span program_data,
			       bool with_swapped);
void bh_pages_deinit(struct bh_pages *pages);
