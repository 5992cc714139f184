// Other threads for the second pass.
//
// The parts of a wide term are cut into runs of steps. A helper walks one run by itself, with a
// frozen copy of the holders. It finishes the shared terms whose referrers are all in that run, and
// leaves the other referrers for the main walker to count. If the run needs a new holder or bucket,
// or is far too long, its figures are dropped and the main walker has to take it.
//
// What becomes of a run depends only on the state before its batch, and the results are taken in
// order. So the answers are the same with any number of threads.
#pragma once

#include "graph/walker.h"

#define BH_MOST_RUNS 64

struct bh_batch {
	const struct bh_walk_step *steps;
	size_t step_count;
	size_t run_length; // in steps; it makes BH_MOST_RUNS runs at most
	// The results:
	uint64_t failed; // a bit for each run that is still to be walked
	uint64_t words;  // of the other runs
};

struct bh_helpers *bh_helpers_create(struct bh_walker *walker);
void bh_helpers_destroy(struct bh_helpers *helpers);
// The steps are taken from the main walker's top frame.
void bh_helpers_walk(struct bh_helpers *helpers, struct bh_batch *batch);
