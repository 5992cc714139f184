// Hashes of a process's large terms, by structure and contents, to find copies in other processes.
#pragma once

#include "graph/marks.h"

struct bh_fingerprint {
	uint64_t hash;
	uint64_t size_bytes;
	uint64_t position; // two terms of a process overlap if their [position, + size) do
	bh_term term;
};
typedef BH_VEC(struct bh_fingerprint) bh_fingerprints;

// Appends the largest of the terms that the roots reach and that take `least_bytes` or more.
// Appends none if that would not fit in the budget.
void bh_fingerprint(struct bh_marks *marks, uint64_t least_bytes, bh_fingerprints *prints);
