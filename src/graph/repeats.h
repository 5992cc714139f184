// Equal terms that stand at the same path in several rows. A table shares nothing between its
// rows, so each is a copy.
#pragma once

#include "graph/graph.h"

struct bh_repeat {
	char *path, *shape;
	uint64_t count, distinct_count;
	uint64_t repeated_bytes; // all copies but the first of each
};
typedef BH_VEC(struct bh_repeat) bh_repeats;

// Appends the outermost paths at which at least half of the bytes are copies.
void bh_find_repeats(struct bh_marks *marks, struct bh_style style, bh_repeats *repeats);
void bh_repeats_deinit(bh_repeats *repeats);
