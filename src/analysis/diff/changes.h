// Building lists of changes. Atoms and pids differ between nodes, so subjects go by their text.
#pragma once

#include "analysis/diff.h"

struct bh_comparison {
	bh_changes rows;
	struct bh_map index;
};

uint64_t bh_text_key(const char *text);
// Adds to one side of the subject with this key. The result lasts until the next addition.
struct bh_change *bh_compare(struct bh_comparison *comparison, enum bh_side side, uint64_t key,
			     const char *name, uint64_t bytes, uint64_t count);
// Settles every row. What a side lacks is nothing if that side lists all, and else unknown.
void bh_comparison_close(struct bh_comparison *comparison, const bool lists_all[BH_SIDES]);

void bh_change_settle(struct bh_change *change);             // sets its growth, presence and weight
void bh_changes_rank(bh_changes *changes);                   // and drops those that are too small
void bh_changes_take(bh_changes *changes, bh_changes *more); // leaves `more` empty
void bh_changes_deinit(bh_changes *changes);
