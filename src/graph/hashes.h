// A hash of the contents of each term, made as a walk finishes them.
#pragma once

#include "graph/lookalikes.h"

struct bh_hashes {
	struct bh_process *process;
	uint64_t *of_words; // at the first word of each term that is finished
	struct bh_lookalikes lookalikes;
};

void bh_hashes_init(struct bh_hashes *hashes, const struct bh_marks *marks);
void bh_hashes_deinit(struct bh_hashes *hashes);
// For a term that a walk has just told of. 0 if it is not on the heap.
uint64_t bh_hashes_add(struct bh_hashes *hashes, bh_term term);
