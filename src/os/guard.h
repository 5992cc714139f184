// A memory that refuses some ranges: reading a page that is in swap would bring it back.
#pragma once

#include "os/memory.h"

struct bh_guard {
	struct bh_memory memory;
	struct bh_memory *source;
	const bh_spans *forbidden; // by address
};

// Returns the memory to read through, which is `source` itself if nothing is forbidden.
struct bh_memory *bh_guard_init(struct bh_guard *guard, struct bh_memory *source,
				const bh_spans *forbidden);
