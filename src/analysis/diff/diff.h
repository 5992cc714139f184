// What grew between two readings, of one node or of two. docs/guides/diff.md gives the rules.
#pragma once

#include "analysis/diagnosis/verdict.h"
#include "analysis/diff/changes.h"

struct bh_diff {
	struct bh_verdict *sides[BH_SIDES]; // NULL for pastes
	struct bh_style style;
	const char *argument; // of the new side, for the commands of the findings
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
};

// Reads one side as a comparison with `other` needs it. A threshold of 0 goes by the size of the
// node. Release the side with bh_verdict_deinit.
struct bh_error *bh_diff_read(struct bh_verdict *side, struct bh_source *source,
			      const struct bh_source *other, struct bh_style style,
			      uint64_t threshold_bytes);

// With nothing compared yet: diff/compare.h fills it in.
void bh_diff_init(struct bh_diff *diff, struct bh_style style, const char *argument);
void bh_diff_deinit(struct bh_diff *diff);
void bh_diff_rank(struct bh_diff *diff); // its lists and its findings

struct bh_source *bh_side_source(const struct bh_diff *diff, enum bh_side side);
bool bh_has_one_dump(const struct bh_diff *diff);
bool bh_lists_all(const struct bh_diff *diff, enum bh_side side, enum bh_owner_kind kind);
void bh_set_threshold(struct bh_diff *diff, uint64_t bytes);
