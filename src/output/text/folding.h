// Which of a trace's allocations are printed as they come. The first of a site is printed whole,
// and its repeats are counted, with a line for them now and then.
#pragma once

#include "base/map.h"
#include "base/vec.h"

#include <jansson.h>

struct bh_folded_site {
	uint64_t number;               // of the site, from 1
	uint64_t told_ms, interval_ms; // of its last line, and until the next may come
	uint64_t told_bytes;           // the largest that a line has had
	uint64_t last_ms, gap_ms;      // of its last allocation, and from the one before
	// Since that line:
	uint64_t count, total_bytes;
	json_t *largest; // the event
};

// A zeroed one is empty.
struct bh_folds {
	BH_VEC(struct bh_folded_site) sites;
	struct bh_map index;
};

// Counts an allocation. NULL if it is the first of its site, whose number is then the highest.
struct bh_folded_site *bh_folds_add(struct bh_folds *folds, json_t *allocation);
bool bh_fold_is_due(const struct bh_folded_site *fold, uint64_t time_ms);
void bh_fold_note_told(struct bh_folded_site *fold, uint64_t time_ms);
void bh_folds_deinit(struct bh_folds *folds);
