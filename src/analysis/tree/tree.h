// Memory by application, and by who started whom.
//
// A supervisor spawns its children, so the parent that the VM notes for each process gives the
// supervision tree without a look at any supervisor's state, and whatever a worker has spawned too.
#pragma once

#include "analysis/node/reading.h"

// Of some processes. Nothing counts in two of the sizes, and a binary counts for one owner.
struct bh_footprint {
	uint64_t process_count;
	uint64_t memory_bytes; // unknown if that of any process is
	uint64_t least_bytes;  // a lower bound of that
	uint64_t table_count, table_bytes;
	uint64_t binary_bytes;
	uint64_t total_bytes; // of what is known
};

struct bh_application_row {
	bh_term name; // BH_NONE for the processes of none
	struct bh_footprint sum;
};

// A process, with all that are under it.
struct bh_subtree_row {
	const struct bh_process_row *process;
	bh_term pid, name, parent, application;
	bool is_supervisor;
	struct bh_footprint sum;
};

// Like children of one process, or of the processes of one branch, with all that are under them.
struct bh_branch_row {
	const struct bh_process_row *example; // the largest, of which the next members are
	bh_term pid, name, application;
	bool is_master;
	const struct bh_site *origin;
	uint64_t id, above; // the second is 0 at the top
	uint64_t depth;
	uint64_t count; // of those children
	uint64_t largest_bytes;
	struct bh_footprint sum;
};

struct bh_tree {
	BH_VEC(struct bh_application_row) applications; // largest first, as the next
	BH_VEC(struct bh_subtree_row) subtrees; // of supervisors, and of others that have children
	BH_VEC(struct bh_branch_row) branches;  // likewise, and so each before those under it
	struct bh_footprint sum;
};

// Of the whole node, or with a pid, of that process and those under it. The reading must have a row
// for each process, and outlast the tree.
void bh_tree_init(struct bh_tree *tree, struct bh_reading *reading, bh_term top);
void bh_tree_deinit(struct bh_tree *tree);
