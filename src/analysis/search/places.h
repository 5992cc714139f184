// The second pass of a search: the paths at which one process or part has the needle.
#pragma once

#include "analysis/search/leads.h"

struct bh_match_row {
	struct bh_owner owner;
	char *path;
	uint64_t count;
	uint64_t retained_bytes;   // of a shape
	bool is_exact;             // or else the count is a lower bound
	char *shape;               // of the first
	char *first_path, *sample; // with show_data
};
typedef BH_VEC(struct bh_match_row) bh_match_rows;

void bh_match_row_deinit(struct bh_match_row *row);

// These append rows, of which several may have one path. The first follows every path, through what
// is shared too, and returns how many encoded messages it could not search.
uint64_t bh_find_places(struct bh_leads *leads, struct bh_style style, bh_match_rows *rows);
// This one has the paths of the graph, which counts each term once.
struct bh_error *bh_find_shape(struct bh_process *process, const struct bh_needle *needle,
			       struct bh_style style, bh_match_rows *rows);
