// Which bytes of a target were in memory at one instant.
#pragma once

#include "os/memory.h"

struct bh_residency {
	bh_spans runs;   // by address, and none touches the next
	bh_words before; // for each run, the bytes of those before it
	// The kernel would not say, and the runs are all that is mapped. Nothing may then be read
	// in the hope that it is there: under gVisor, reading a page makes it resident.
	bool is_assumed;
};

// All of `spans` but what lies in `except`, which may be NULL. Both must have been merged.
void bh_residency_init(struct bh_residency *residency, const bh_spans *spans,
		       const bh_spans *except);
void bh_residency_deinit(struct bh_residency *residency);
uint64_t bh_resident_bytes(const struct bh_residency *residency, struct bh_span span);
// From `address` on, the first stretch that is resident. Its size is 0 if there is none.
struct bh_span bh_next_resident(const struct bh_residency *residency, bh_addr address);
