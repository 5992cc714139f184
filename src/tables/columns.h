// The columns of each kind of row. Their names are a contract: see docs/json.md. They are
// the columns of the tables of `sql` and `export` too.
#pragma once

#include <stddef.h>

enum bh_column_type {
	BH_NUMBER,       // uint64_t, perhaps BH_UNKNOWN
	BH_SIGNED,       // int64_t, perhaps BH_NO_CHANGE
	BH_ID,           // uint64_t, or 0 for none
	BH_MILLISECONDS, // uint64_t, in nanoseconds
	BH_FLAG,         // bool
	BH_TRUTH,        // enum bh_truth
	BH_CHARS,        // an array that holds a string
	BH_TEXT,         // char *, perhaps NULL
	BH_TEXTS,        // bh_strings
	BH_SENDERS,      // the same, or null from a crash dump
	BH_ATOM_TEXT,    // bh_term
	BH_PID_TEXT,     // bh_term
	BH_FRAME,        // const struct bh_site *
	// One key of that
	BH_FRAME_MODULE,
	BH_FRAME_FUNCTION,
	BH_FRAME_ARITY,
	BH_FRAME_FILE,
	BH_FRAME_LINE,
	// Of a struct bh_owner
	BH_OWNER_KIND,
	BH_OWNER_WORDS,
	BH_OWNER_PID,
	BH_OWNER_TABLE,
	BH_OWNER_TABLE_ID,
};

struct bh_column {
	const char *name; // NULL ends a list
	enum bh_column_type type;
	size_t offset;
};

// For a list of columns, with ROW defined as the type of its rows.
#define BH_NAMED(name, type, member)                                                               \
	{                                                                                          \
		name, type, offsetof(ROW, member)                                                  \
	}
#define BH_COLUMN(member, type) BH_NAMED(#member, type, member)

extern const struct bh_column bh_node_columns[], bh_process_columns[], bh_group_columns[],
	bh_stack_columns[], bh_holder_columns[], bh_shape_columns[], bh_mailbox_columns[],
	bh_finding_columns[], bh_ledger_columns[], bh_vm_columns[], bh_gap_columns[],
	bh_death_columns[], bh_allocator_columns[], bh_carrier_columns[], bh_pin_columns[],
	bh_block_columns[], bh_binary_columns[], bh_binary_sum_columns[],
	bh_binary_holder_columns[], bh_table_columns[], bh_row_shape_columns[],
	bh_large_row_columns[], bh_repeat_columns[], bh_term_columns[], bh_timer_columns[],
	bh_port_columns[], bh_connection_columns[], bh_resource_columns[], bh_module_columns[],
	bh_atom_columns[], bh_owner_columns[], bh_source_columns[];
