// How each process changed, and each group of like processes.
#pragma once

#include "analysis/diff/weights.h"

typedef BH_VEC(struct bh_process_row *) bh_members;

// Like processes, on both sides. A part that one side does not know counts on neither.
struct bh_group_pair {
	struct bh_change change;
	bh_members members[BH_SIDES];
	uint64_t parts[BH_SIDES][BH_PARTS_OF_ALL];
	struct bh_top_grower {
		struct bh_process_row *row; // of the new side
		uint64_t growth;
	} leaders[BH_PARTS_OF_ALL];
	bool has_unread_data, has_unread_terms; // some member's live data; all that it holds
	bool is_crowd; // a finding of process_count has its memory, links and monitors included
};
typedef BH_VEC(struct bh_group_pair) bh_group_pairs;

// Adds the processes that changed to the diff, and all of them to `groups`.
void bh_diff_processes(struct bh_diff *diff, bh_group_pairs *groups);
