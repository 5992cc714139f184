// How much of one process's data others have too, where that is in many small terms.
#pragma once

#include "graph/graph.h"

// A zeroed one is ready.
struct bh_likeness {
	struct bh_map hashes; // to the number of processes in a row that had such a term
	uint64_t process_count;
};

// Returns the bytes of this process that are in terms which every earlier one had.
uint64_t bh_likeness_add(struct bh_likeness *likeness, struct bh_marks *marks);
void bh_likeness_deinit(struct bh_likeness *likeness);
