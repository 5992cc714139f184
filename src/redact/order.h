// A small map is sorted by its keys, and a large one or a dictionary goes by their hashes, which
// anyone can work out. So the entries whose keys are not atoms get a secret order. Equal maps get
// the same one, and stay equal.
#pragma once

#include "redact/key.h"
#include "term/object.h"

// `items` go with the keys of a flat map. Returns a copy in the new order, with `skipped` words
// before them as they are; or NULL if no order changes.
bh_term *bh_reorder_flat(const struct bh_key *key, struct bh_process *process, const bh_term *keys,
			 size_t count, const bh_term *items, size_t skipped);
// Entries are [Key | Value] or {Key, Value}.
void bh_reorder_entries(const struct bh_key *key, struct bh_process *process, uint64_t seed,
			bh_term *entries, size_t count);

// Whether an inner node belongs to this map alone, and so may be taken apart.
typedef bool bh_claim_node(void *context, const struct bh_object *node);

// Gives a hash map, or a node of one, a tree whose form follows from its counts of nodes and
// entries alone. It takes as many words as before. The result is in preorder: a pointer for each
// entry, and for each node, this one first, a word that is no pointer.
void bh_rebuild_tree(const struct bh_key *key, struct bh_process *process,
		     const struct bh_object *map, bh_claim_node *claim, void *context,
		     bh_words *tree);

static inline uint64_t bh_branch_count(uint64_t node)
{
	return node >> 2;
}
