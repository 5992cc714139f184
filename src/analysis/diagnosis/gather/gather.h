// Fills in the evidence of a case.
#pragma once

#include "analysis/diagnosis/verdict.h"

void bh_gather_processes(struct bh_case *found); // from the rows of its suspects
// From the data of the largest of those, which is read again if need be.
void bh_gather_clues(struct bh_case *found);
void bh_gather_starters(struct bh_case *found); // their parents and owners
void bh_gather_entries(struct bh_case *found, const struct bh_entries *entries);
// From blocks that nothing holds, of the allocators that are listed.
void bh_gather_blocks(struct bh_case *found, const char *allocators);
// For all the cases that are listed at once. It takes under a second.
void bh_look_again(struct bh_verdict *verdict, struct bh_case **cases, size_t count);

// The process at the end of the calls that one waits for, or NULL.
struct bh_process_row *bh_root_of(struct bh_verdict *verdict, const struct bh_process_row *row);
// Takes the pids that are still there out of a map, by setting their values to 0. All are taken out
// if the source does not list every process.
void bh_keep_ended(struct bh_verdict *verdict, struct bh_map *pids);

// Reads the process again if need be. NULL if it has ended or has no terms.
const struct bh_detail *bh_detail_of(struct bh_verdict *verdict, struct bh_process_row *row);
// Of the slice that wastes most in a process, or NULL. The caller frees it.
char *bh_pinned_path_of(struct bh_verdict *verdict, const struct bh_process_row *row);
// Visits the process again; it is not an error if it has ended.
void bh_revisit(struct bh_verdict *verdict, const struct bh_process_row *row, bh_visit *visit,
		void *context);

static inline bool bh_is_idle(const struct bh_process_row *row)
{
	return row->doing != BH_AT_WORK;
}
