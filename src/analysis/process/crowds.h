// Adds up the rows of small processes, when a row for each does not fit in the budget.
//
// Processes join a crowd of those that were started alike, are in the same state, and whose figures
// are each within a power of two. So totals stay exact, and a rule that looks at a crowd's averages
// judges nearly as it would have judged each member. The largest process of each kind keeps its
// row.
#pragma once

#include "analysis/process/row.h"

struct bh_crowds {
	bh_process_rows rows;
	struct bh_map index; // id to 1 + its row
};

// Moves all but some of `rows` into crowds, and notes in `ids` which crowd each pid went to. The
// first so many as it returns stay: by memory, and by the figure at `rank_offset` in a row.
size_t bh_crowds_absorb(struct bh_crowds *crowds, bh_process_rows *rows, size_t rank_offset,
			struct bh_map *ids);
// Returns the crowd, which lasts until the next addition.
struct bh_process_row *bh_crowds_add(struct bh_crowds *crowds, bh_term id,
				     const struct bh_process_row *row);
void bh_crowds_deinit(struct bh_crowds *crowds);

// Gives copies to the crowds in `ids`. If more than `most` of those are left, the ones that save
// least are dropped.
void bh_crowds_absorb_copies(bh_copy_rows *copies, const struct bh_map *ids, size_t most);
