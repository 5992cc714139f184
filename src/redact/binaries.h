// The hashes of binaries' contents, from which their classes are made.
#pragma once

#include "graph/lookalikes.h"

// Of the off-heap binaries that one process reaches. A zeroed one has none.
struct bh_binary_hashes {
	uint64_t *of_wholes;    // as the process lists its binaries
	struct bh_map of_parts; // by term
	struct bh_lookalikes lookalikes;
};

void bh_binary_hashes_init(struct bh_binary_hashes *hashes, struct bh_marks *marks);
void bh_binary_hashes_deinit(struct bh_binary_hashes *hashes);
// Of any binary, on the heap or off it. Bits that cannot be read are equal only to themselves.
uint64_t bh_binary_hash(struct bh_binary_hashes *hashes, struct bh_process *process, bh_term term,
			const struct bh_bits *bits);
