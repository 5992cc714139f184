// One thread's part in finding what is reachable. Only marking.c uses it.
#pragma once

#include "base/exchange.h"
#include "graph/marks.h"

struct bh_marker {
	struct bh_marks *marks;
	struct bh_process *process; // each thread has a copy, for its cache of areas
	bh_words stack;
	uint64_t words_left; // terms that overlap could otherwise take quadratic time

	// What it has found, besides the counts.
	struct bh_reach *reach;
	struct bh_map *overflow;
	bh_words *binary_terms;

	struct bh_exchange *exchange; // NULL if it works alone
	bh_words parcel;              // that it is filling for the others
};

// Marks all that the terms on its stack reach, except for what it gives to other threads.
void bh_marker_drain(struct bh_marker *marker);
