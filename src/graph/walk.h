// The second pass over a process: dominators and retained sizes, summed by holder and by shape.
//
// Terms are immutable, so a heap has no cycles. The walk is depth first. At the last edge that
// leads to a shared term, its immediate dominator, which lies on every path to it, is on the walk's
// stack. The term waits until the walk is back there, so each frame dominates all those above it.
// Many waiting terms are entered in the order of their addresses, which spares most cache misses.
// Nothing is kept for a term with one referrer. A run of list cells counts as one term.
#pragma once

#include "graph/holders.h"
#include "graph/marks.h"

// A term that has a name of its own, wherever it is met near the roots.
struct bh_alias {
	bh_term term;
	uint32_t holder;
};
typedef BH_VEC(struct bh_alias) bh_aliases;

// Called for each term once its children are done. `dominator` is BH_NONE if no term dominates it.
typedef void bh_term_observer(void *context, bh_term term, bh_term dominator, uint32_t holder,
			      uint64_t retained_bytes);

// NULL if it does not fit in the budget.
struct bh_walk *bh_walk_create(struct bh_marks *marks, struct bh_holders *holders,
			       const bh_aliases *aliases, bh_term_observer *observer,
			       void *context);
// Every root that was marked must be walked, exactly once.
void bh_walk_root(struct bh_walk *walk, bh_term root, uint32_t holder);
// Returns the words that were marked and not reached, which means a ring.
uint64_t bh_walk_destroy(struct bh_walk *walk);
bool bh_walk_lacks_room(const struct bh_walk *walk); // and so has left terms out
