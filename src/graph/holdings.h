// Which bytes of its off-heap binaries a process or a part still uses.
#pragma once

#include "base/pool.h"
#include "graph/graph.h"

// One stretch of one binary. A binary that only dead terms refer to has one, of no bytes.
struct bh_holding {
	bh_addr binary;
	uint64_t size_bytes;
	uint64_t from, to;
	struct bh_owner owner;
	const char *path;    // or NULL
	uint32_t references; // from the whole node
	uint32_t handles;    // from here; given with the binary's first holding only
	bool is_live;
	bool is_doubtful; // no root reaches it, but native code may
	bool is_queued;   // only messages reach it
	bool may_grow;
};
typedef BH_VEC(struct bh_holding) bh_holdings;

// Replaces `holdings`, in which those of one binary follow each other, by `from`. With `paths`,
// which takes a second pass over the terms, each has its path.
void bh_list_holdings(struct bh_marks *marks, struct bh_style style, struct bh_pool *paths,
		      bh_holdings *holdings);
