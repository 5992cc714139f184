// The part of a large node that is worth a place in a file of bounded size, with true totals for
// the rest. docs/guides/report.md gives the limits.
#pragma once

#include "analysis/diagnosis/verdict.h"
#include "os/room.h"

struct bh_chosen_process {
	uint64_t total_bytes;       // its memory, and the binaries that go to it
	uint64_t used_binary_bytes; // those of them that it can reach
	struct bh_process_row *row;
	uint64_t group;     // an index into the verdict's
	size_t detail_rows; // in each list of its detail; 0 if that is left out
};

struct bh_chosen_group {
	const struct bh_group_row *row;
	uint64_t id; // its index in the verdict's
	uint64_t total_bytes;
};

struct bh_chosen_table {
	struct bh_table_row *row;
	uint64_t total_bytes;
	size_t detail_rows;
};

struct bh_excerpt {
	struct bh_verdict verdict;
	size_t limit;
	BH_VEC(struct bh_chosen_process) processes; // largest first
	BH_VEC(struct bh_chosen_group) groups;      // that have one of those
	BH_VEC(struct bh_chosen_table) tables;
	// Of all owners of a kind. Each binary counts once.
	uint64_t memory_bytes[BH_OWNER_KINDS], binary_bytes[BH_OWNER_KINDS];
};

// How long a list may be: as `usual`, or more if `limit` asks for it, where 0 asks for all.
static inline size_t bh_room(size_t usual, size_t limit)
{
	return limit ? bh_max(usual, limit) : SIZE_MAX;
}

// Takes the verdict, and may look again at some small processes and tables.
struct bh_error *bh_excerpt_init(struct bh_excerpt *excerpt, struct bh_source *source,
				 struct bh_style style, size_t limit);
// The same with a row for every process, which a comparison needs.
struct bh_error *bh_excerpt_init_for_diff(struct bh_excerpt *excerpt, struct bh_source *source,
					  struct bh_style style, size_t limit);
void bh_excerpt_deinit(struct bh_excerpt *excerpt);
