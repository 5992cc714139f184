// One row for each process of a node, and groups of like processes.
#pragma once

#include "analysis/process/copies.h"
#include "analysis/process/minors.h"

struct bh_process_plan {
	struct bh_view view;
	uint64_t detail_bytes; // a process this large gets its detail; BH_UNKNOWN for none
	bool with_fingerprints;
	// If set, called first for each process that has terms, from any thread. It may amend the
	// row, and has to clear `is_minor` if anything points at the process.
	void (*amend)(void *context, struct bh_marks *marks, struct bh_process_row *row,
		      unsigned worker);
	// If set, called for each process that has terms, from any thread.
	void (*also)(void *context, struct bh_marks *marks, const struct bh_process_row *row,
		     unsigned worker);
	void *context;

	uint64_t minor_bytes; // below which a process may be minor; 0 keeps a row for each
	// Whether the caller can do with crowds, should a row for each process not fit the budget.
	bool may_add_up;
	size_t rank_offset; // of a figure in a row, by which the first are to be listed; or 0
	// If set, told by each job which of its processes have just gone to which crowd.
	void (*on_crowds)(void *context, const struct bh_map *ids, unsigned worker);
};

struct bh_process_table {
	bh_process_rows rows;    // of single processes, largest first
	struct bh_crowds crowds; // all the others
	bh_minor_list minors;    // the members of those crowds that are minor
	uint64_t process_count;  // with those that the source skimmed, which have no row
	uint64_t added_count;    // of those in the other crowds, which are there to fit the budget
	size_t ranked_count;     // with crowds: the first so many processes are sure to have rows
	bh_copy_rows copies;
	uint64_t memory_bytes; // a lower bound unless `is_exact`
	bool is_exact;
};

// The rows of single processes, and then those of crowds.
static inline struct bh_process_row *bh_process_at(const struct bh_process_table *processes,
						   size_t index)
{
	if (index < processes->rows.count)
		return &processes->rows.at[index];
	index -= processes->rows.count;
	return index < processes->crowds.rows.count ? &processes->crowds.rows.at[index] : NULL;
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define BH_EACH_ROW(row, processes)                                                                \
	for (struct bh_process_row *row = bh_process_at(processes, 0); row;                        \
	     row = bh_process_after(processes, row))
// NOLINTEND(bugprone-macro-parentheses)

static inline struct bh_process_row *bh_process_after(const struct bh_process_table *processes,
						      const struct bh_process_row *row)
{
	return bh_process_at(
		processes,
		1 + (bh_is_crowd(row->vitals.pid)
			     ? processes->rows.count + (size_t)(row - processes->crowds.rows.at)
			     : (size_t)(row - processes->rows.at)));
}

struct bh_error *bh_process_table_init(struct bh_process_table *processes, struct bh_source *source,
				       const struct bh_process_plan *plan);
void bh_process_table_deinit(struct bh_process_table *processes);

struct bh_group_row {
	const struct bh_site *origin;
	const char *behaviour;
	const struct bh_process_row *example; // the largest, until the rows are moved
	bh_term largest;                      // pid
	uint64_t count;
	uint64_t memory_bytes, live_bytes, mailbox_bytes,
		message_count; // unknown if any member's is
	uint64_t least_bytes, largest_bytes;
	bh_words members; // for bh_process_at: largest first, and then crowds
};
typedef BH_VEC(struct bh_group_row) bh_group_rows;

void bh_groups_init(bh_group_rows *groups,
		    const struct bh_process_table *processes); // largest first
void bh_groups_deinit(bh_group_rows *groups);
