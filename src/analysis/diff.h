// What grew between two readings, of one node or of two. docs/diff.md gives the rules.
#pragma once

#include "analysis/verdict.h"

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
	const char *certainty;
	uint64_t bytes[BH_SIDES], counts[BH_SIDES];
	int64_t growth_bytes;            // BH_NO_CHANGE if unknown
	struct bh_figure pids[BH_SIDES]; // or empty
	char *table;                     // that has this path or shape, or NULL

	bool is_seen[BH_SIDES];
	uint64_t key, weight;
};

// The largest change comes first, whichever its sign, and what is unknown comes last.
typedef BH_VEC(struct bh_change) bh_changes;

struct bh_diff {
	struct bh_verdict *sides[BH_SIDES];
	enum bh_truth is_same_run;
	uint64_t elapsed_ns; // to the second; BH_UNKNOWN if a side has no time, or NEW is the
			     // earlier
	uint64_t threshold_bytes, least_bytes; // what matters to the node; what makes a finding

	bool is_whole; // both sides were read whole, and are of kinds that know the same

	const char *basis; // of the total: "resident", "allocated", "dumped", "pasted" or NULL
	struct bh_change total;
	bh_changes ledger; // in its own order
	bh_changes groups, processes, tables, stores, paths, shapes;
	bh_changes allocations; // of pastes

	bh_findings findings; // their pids and frames are the new side's
	uint64_t problem_count;
};

// Whether the two can be compared at all.
struct bh_error *bh_diff_check(struct bh_source *const sources[BH_SIDES]);
// Reads one side as a comparison with `other` needs it. Release it with bh_verdict_deinit.
struct bh_error *bh_diff_read(struct bh_verdict *side, struct bh_source *source,
			      const struct bh_source *other, struct bh_style style);

// The sides are from bh_diff_read, or are whole verdicts of one style, and must outlast the diff.
// What could not be compared becomes a warning of the new side's source.
struct bh_error *bh_diff_init(struct bh_diff *diff, struct bh_verdict *old, struct bh_verdict *new);
void bh_diff_deinit(struct bh_diff *diff);
