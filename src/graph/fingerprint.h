// Hashes of a process's large terms, by structure and contents, to find copies in other processes.
#pragma once

#include "graph/marks.h"

#define BH_HASHED_BYTES BH_KIB

struct bh_fingerprint {
	uint64_t hash;
	uint64_t size_bytes;
	uint64_t position; // two terms of a process overlap if their [position, + size) do
	bh_term term;
};
typedef BH_VEC(struct bh_fingerprint) bh_fingerprints;

// Of the words that say what a term is, without its children and the links that differ from copy to
// copy. An off-heap binary goes by its address.
uint64_t bh_hash_own_words(struct bh_process *process, const struct bh_object *object);
// Of the contents, wherever they lie. Over BH_HASHED_BYTES only the size and the two ends count, so
// equality has to be confirmed: see lookalikes.h. False if they are unreadable.
bool bh_hash_bits(struct bh_process *process, const struct bh_bits *bits, uint64_t *hash);

// Appends the largest of the terms that the roots reach and that take `least_bytes` or more.
// Appends none if that would not fit in the budget.
void bh_fingerprint(struct bh_marks *marks, uint64_t least_bytes, bh_fingerprints *prints);
