#pragma once

#include "source/live.h"

struct bh_saved {
	uint64_t process_count;
	uint64_t copied_bytes; // before compression
	uint64_t file_bytes;
};

// Writes a snapshot of the node, or with `only` of that process and all that it refers to.
struct bh_error *bh_save(struct bh_live_source *live, const struct bh_listing *only,
			 const char *path, struct bh_saved *saved);
