// All that a node's processes and stores hold, as one tree: from a kind of process or a table, by
// the steps of a path, to a shape. Each byte is at one place, so a subtree has what its path
// retains.
#pragma once

#include "analysis/node/reading.h"
#include "base/pool.h"

// The figures are its own, without those of the places below it.
struct bh_retainer {
	uint32_t parent; // the first place is the root, and stands for nothing
	const char *name;
	uint64_t count;          // of terms
	uint64_t retained_bytes; // data that is in use, off-heap binaries included
	uint64_t memory_bytes;   // as process_info and ets:info count: garbage too, and no binaries
};

struct bh_retention {
	BH_VEC(struct bh_retainer) places;

	struct bh_source *source;
	struct bh_style style;
	pthread_mutex_t lock;
	struct bh_pool names;
	struct bh_map place_index, share_index;
	BH_VEC(struct bh_owner_share {
		uint32_t place;
		uint64_t heap_bytes; // that have a path, like the next
		uint64_t binary_bytes;
	}) shares;
};

// With `only`, of that process alone.
struct bh_error *bh_retention_init(struct bh_retention *retention, struct bh_source *source,
				   struct bh_style style, const struct bh_listing *only);
void bh_retention_deinit(struct bh_retention *retention);
