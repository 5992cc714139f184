// What the rows of one table are made of, added up over its parts.
#pragma once

#include "analysis/process/detail.h"
#include "graph/repeats.h"
#include "model/stores.h"

#include <pthread.h>

struct bh_row_shape {
	char *shape;
	uint64_t count, memory_bytes;
};

struct bh_large_row {
	uint64_t memory_bytes;
	char *key, *shape; // the key has its data only with show_data
};

struct bh_contents {
	struct bh_view view;
	const struct bh_ets *table;
	bh_strings attributes; // if it is Mnesia's, and they were looked for
	BH_VEC(struct bh_row_shape) row_shapes;
	uint64_t row_shape_count; // before the limit
	BH_VEC(struct bh_large_row) largest;
	struct bh_detail detail; // holders and shapes
	// From some of the parts, and within each; the counts and bytes are scaled up to the table.
	bh_repeats repeats;
	uint64_t row_count, sampled_count;
	char *commonest_key; // in a bag, if it has most rows of some part
	uint64_t commonest_count;
	struct bh_entries entries; // if the view asks for clues
	bool is_cut_short;         // a list had no room for all its entries

	pthread_mutex_t lock;
	uint64_t part_count;
	struct bh_map row_shape_index, holder_index, shape_index, repeat_index, key_counts;
};

struct bh_contents *bh_contents_create(const struct bh_ets *table, const struct bh_view *view);
void bh_contents_destroy(struct bh_contents *contents);
// From any thread. False if the part's terms make no sense.
bool bh_contents_add(struct bh_contents *contents, struct bh_marks *marks);
void bh_contents_finish(struct bh_contents *contents); // sorts each list, and cuts it to the limit
