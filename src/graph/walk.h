// The second pass over a process: dominators and retained sizes, summed by holder and by shape.
//
// Terms are immutable, so a heap has no cycles. The walk is depth first. At the last edge that
// leads to a shared term, its immediate dominator, which lies on every path to it, is on the walk's
// stack. The term waits until the walk is back there, so each frame dominates all those above it.
// Many waiting terms are entered in the order of their addresses, which spares most cache misses.
// Nothing is kept for a term with one referrer. A run of list cells counts as one term.
//
// The parts of wide terms are shared among threads (graph/helpers.h), unless there is an observer.
#pragma once

#include "graph/walker.h"

#define BH_WIDE_COUNT 16384

struct bh_walk_plan {
	struct bh_marks *marks;
	struct bh_holders *holders;
	const bh_aliases *aliases;
	uint64_t wide_count;        // of parts, from which a term is wide
	bh_term_observer *observer; // or NULL
	void *context;
};

struct bh_walk *
bh_walk_create(const struct bh_walk_plan *plan); // NULL if it does not fit in the budget
// Every root that was marked must be walked, exactly once.
void bh_walk_root(struct bh_walk *walk, bh_term root, uint32_t holder);
// The same for roots of which there may be very many. They are all done by bh_walk_finish.
void bh_walk_later(struct bh_walk *walk, bh_term root, uint32_t holder);
void bh_walk_finish(struct bh_walk *walk);
// Returns the words that were marked and not reached, which means a ring.
uint64_t bh_walk_destroy(struct bh_walk *walk);
bool bh_walk_lacks_room(const struct bh_walk *walk); // and so has left terms out
