// Paths and shapes as their author would write them: `walk/2:44.Fields` for `walk/2:44.y0`,
// `#state{}` for `{state,_,_}`, and a queue or a set without the terms that it is made of. Text
// shows these, and JSON and SQL keep to the plain forms, which do not depend on the .beam files at
// hand.
#pragma once

#include "graph/graph.h"

struct bh_labels {
	struct bh_graph *graph;
	const bh_strings *row_fields; // of a table's rows after their tag, or NULL
	struct bh_label_facts *facts; // for each holder
	uint32_t *next_buckets;       // of the same holder
};

void bh_labels_init(struct bh_labels *labels, struct bh_graph *graph); // once it has been walked
void bh_labels_deinit(struct bh_labels *labels);

void bh_put_label(bh_text *out, struct bh_labels *labels, uint32_t id);
// Appends nothing if the plain shape will do.
void bh_put_shape_label(bh_text *out, struct bh_labels *labels, uint32_t id);
void bh_put_bucket_label(bh_text *out, struct bh_labels *labels, const struct bh_bucket *bucket);

// Of the last slot or capture on the holder's path. `is_own` tells whether the path ends there.
struct bh_slot_name bh_holder_variable(struct bh_labels *labels, uint32_t holder, bool *is_own);
// Whether it is only part of how a container is made, and that container is inside the focus.
bool bh_is_scaffolding(struct bh_labels *labels, uint32_t holder);

// The largest holder with this label, which may lack its frame; or BH_TOP_HOLDER.
uint32_t bh_find_label(struct bh_labels *labels, const char *text);
