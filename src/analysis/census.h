// One row for each process of a node, and groups of like processes.
#pragma once

#include "analysis/crowds.h"
#include "source/source.h"

struct bh_census_plan {
	struct bh_view view;
	uint64_t detail_bytes; // a process this large gets its detail; BH_UNKNOWN for none
	bool with_fingerprints;
	// If set, called for each process that has terms, from any thread.
	void (*also)(void *context, struct bh_marks *marks, const struct bh_process_row *row,
		     unsigned worker);
	void *context;

	// Whether the caller can do with crowds, should a row for each process not fit the budget.
	bool may_add_up;
	size_t rank_offset; // of a figure in a row, by which the first are to be listed; or 0
	// If set, told by each job which of its processes have just gone to which crowd.
	void (*on_crowds)(void *context, const struct bh_map *ids, unsigned worker);
};

struct bh_census {
	bh_process_rows rows;    // of single processes, largest first
	struct bh_crowds crowds; // all the others
	uint64_t process_count;
	size_t ranked_count; // with crowds: the first so many processes are sure to have rows
	bh_copy_rows copies;
	uint64_t memory_bytes; // a lower bound unless `is_exact`
	bool is_exact;
};

// The rows of single processes, and then those of crowds.
static inline struct bh_process_row *bh_census_row(const struct bh_census *census, size_t index)
{
	if (index < census->rows.count)
		return &census->rows.at[index];
	index -= census->rows.count;
	return index < census->crowds.rows.count ? &census->crowds.rows.at[index] : NULL;
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define BH_EACH_ROW(row, census)                                                                   \
	for (struct bh_process_row *row = bh_census_row(census, 0); row;                           \
	     row = bh_census_next(census, row))
// NOLINTEND(bugprone-macro-parentheses)

static inline struct bh_process_row *bh_census_next(const struct bh_census *census,
						    const struct bh_process_row *row)
{
	return bh_census_row(
		census, 1 + (bh_is_crowd(row->vitals.pid)
				     ? census->rows.count + (size_t)(row - census->crowds.rows.at)
				     : (size_t)(row - census->rows.at)));
}

struct bh_error *bh_census_init(struct bh_census *census, struct bh_source *source,
				const struct bh_census_plan *plan);
void bh_census_deinit(struct bh_census *census);

// The fingerprints that a census takes of a process.
void bh_census_fingerprint(struct bh_marks *marks, bh_fingerprints *prints);

struct bh_group_row {
	const struct bh_site *origin;
	const char *behaviour;
	bh_term largest; // pid
	uint64_t count;
	uint64_t memory_bytes, live_bytes, mailbox_bytes,
		message_count; // unknown if any member's is
	uint64_t least_bytes, largest_bytes;
	bh_words members; // for bh_census_row: largest first, and then crowds
};
typedef BH_VEC(struct bh_group_row) bh_group_rows;

void bh_groups_init(bh_group_rows *groups, const struct bh_census *census); // largest first
void bh_groups_deinit(bh_group_rows *groups);
