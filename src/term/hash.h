// The structural hash. That of a term is the hash of its own words, mixed with those of its
// children.
#pragma once

#include "term/object.h"

#define BH_HASHED_BYTES BH_KIB

// Of the words that say what a term is, without its children and the links that differ from copy to
// copy. An off-heap binary goes by its address.
uint64_t bh_hash_own_words(struct bh_process *process, const struct bh_object *object);
// Of the contents, wherever they lie. Over BH_HASHED_BYTES only the size and the two ends count, so
// equality has to be confirmed: see graph/lookalikes.h. False if they are unreadable.
bool bh_hash_bits(struct bh_process *process, const struct bh_bits *bits, uint64_t *hash);

// Of the 64 parts of a term that are nearest its top, and so equal for equal terms wherever they
// lie.
uint64_t bh_hash_top(struct bh_process *process, bh_term term);
