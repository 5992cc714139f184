// One process term by term: each live term with its dominator, the references between them, and the
// messages one by one. A run of list cells is one term, as in graph/walk.h.
#pragma once

#include "base/error.h"
#include "base/pool.h"
#include "graph/graph.h"

struct bh_heap_term {
	uint64_t id;        // from 1, with gaps
	uint64_t dominator; // 0 if only the process is
	uint64_t shallow_bytes, retained_bytes, referrer_count;
	const char *shape, *path;
	const char *sample; // with show_data
};

// To a term on the heap. Atoms, small integers and literals have no edges.
struct bh_edge {
	uint64_t parent; // 0 for a root
	uint64_t child;
	uint64_t position; // from 1, in the parent or among the roots of its kind; 0 for a list's
			   // tail
	const char *root;  // the kind, or NULL
};

struct bh_message_row {
	uint64_t term; // 0 if it is not on the heap
	uint64_t retained_bytes;
	const char *shape, *sender;
	const char *sample; // with show_data
};

struct bh_anatomy {
	BH_VEC(struct bh_heap_term) terms;
	BH_VEC(struct bh_edge) edges;
	BH_VEC(struct bh_message_row) messages; // oldest first
	struct bh_pool texts;
};

// Gives up with BH_TOO_LARGE once the rows outgrow the budget.
struct bh_error *bh_anatomy_init(struct bh_anatomy *anatomy, struct bh_marks *marks,
				 struct bh_style style);
void bh_anatomy_deinit(struct bh_anatomy *anatomy);
uint64_t bh_anatomy_bytes(const struct bh_anatomy *anatomy);
