// Building lists of changes. Atoms and pids differ between nodes, so subjects go by their text.
#pragma once

#include "analysis/diagnosis/growth/changes.h"

#define BH_LEAST_CHANGE (4 * BH_KIB) // that has a row

enum bh_side {
	BH_OLD,
	BH_NEW,
	BH_SIDES
};

// One subject on both sides. A size or a count is BH_UNKNOWN on a side that cannot give it.
struct bh_change {
	char *name;  // NULL for a process that has none
	char *owner; // the group of a process; what has a path or a shape, in words; the kind of a
		     // store
	const char *presence; // "both", "new" or "gone"; NULL if that cannot be told
	bool is_inferred;
	uint64_t bytes[BH_SIDES], counts[BH_SIDES];
	int64_t growth_bytes;            // BH_NO_CHANGE if unknown
	struct bh_figure pids[BH_SIDES]; // or empty
	char *table;                     // that has this path or shape, or NULL

	bool is_seen[BH_SIDES];
	uint64_t key, weight;
};

// The largest change comes first, whichever its sign, and what is unknown comes last.
typedef BH_VEC(struct bh_change) bh_changes;

struct bh_comparison {
	bh_changes rows;
	struct bh_map index;
};

// Adds to one side of the subject with this key. The result lasts until the next addition.
struct bh_change *bh_compare(struct bh_comparison *comparison, enum bh_side side, uint64_t key,
			     const char *name, uint64_t bytes, uint64_t count);
// Settles every row. What a side lacks is nothing if that side lists all, and else unknown.
void bh_comparison_close(struct bh_comparison *comparison, const bool lists_all[BH_SIDES]);

void bh_change_settle(struct bh_change *change);             // sets its growth, presence and weight
void bh_changes_rank(bh_changes *changes);                   // and drops those that are too small
void bh_changes_take(bh_changes *changes, bh_changes *more); // leaves `more` empty
void bh_changes_deinit(bh_changes *changes);
