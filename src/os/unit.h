// A unit is a set of address ranges that were copied together. Stored, it is a list of records:
// an address, a size, and that many bytes padded to a word.
#pragma once

#include "base/error.h"
#include "os/memory.h"

struct bh_range {
	struct bh_span span;
	const char *bytes;
};

struct bh_unit {
	struct bh_memory memory;
	BH_VEC(struct bh_range) ranges; // sorted, and none lies inside another
	size_t last;                    // where the previous lookup ended
	bool is_shared;                 // between threads: `last` is not used
};

// Borrows the records, which must be aligned to a word.
struct bh_error *bh_unit_init(struct bh_unit *unit, const char *records, size_t size);
void bh_unit_deinit(struct bh_unit *unit);
