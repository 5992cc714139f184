// The columns of each kind of row. Their names are a contract: see docs/json.md.
#pragma once

#include <stddef.h>

enum bh_column_type {
	BH_NUMBER,       // uint64_t, perhaps BH_UNKNOWN
	BH_TEXT,         // char *, perhaps NULL
	BH_TEXTS,        // bh_strings
	BH_ATOM_TEXT,    // bh_term
	BH_PID_TEXT,     // bh_term
	BH_FRAME,        // const struct bh_site *
	BH_FRAME_INLINE, // the same, its keys among the row's own
};

struct bh_column {
	const char *name; // NULL ends a list
	enum bh_column_type type;
	size_t offset;
};

extern const struct bh_column bh_node_columns[], bh_process_columns[], bh_group_columns[],
	bh_stack_columns[], bh_holder_columns[], bh_shape_columns[], bh_mailbox_columns[],
	bh_finding_columns[];
