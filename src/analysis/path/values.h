// The values at a path of a process, or under a key of a table, as text.
#pragma once

#include "analysis/path/path.h"
#include "source/source.h"

struct bh_value_row {
	char *path, *text;
	bool is_whole;
};

// Set the first three, and zero the rest.
struct bh_values {
	struct bh_style style; // data is shown in any case, and cookies only if this shows data
	size_t limit;          // on the rows; 0 for none
	uint64_t most_bytes;   // of each text

	BH_VEC(struct bh_value_row) rows;
	uint64_t count; // before the limit
};

void bh_values_deinit(struct bh_values *values);
// Without a path: a server's state, or else all the roots.
struct bh_error *bh_get_values(struct bh_values *values, struct bh_source *source,
			       struct bh_listing process, const struct bh_path *path);
// Without a key: all the rows, in no order.
struct bh_error *bh_get_rows(struct bh_values *values, struct bh_source *source, const char *table,
			     const struct bh_pattern *key);
