// A descriptor says all that the outputs need to know of one kind of row. Plain tables in text,
// sort keys, JSON, SQL, the page's types and docs/reference/rows.md are made from it. Keys are a
// contract.
#pragma once

#include "analysis/node/phrases.h"
#include "analysis/node/reading.h"

enum bh_column_type {
	BH_SIZE,         // uint64_t, in bytes; perhaps BH_UNKNOWN, like the next
	BH_NUMBER,       // uint64_t
	BH_CHANGE,       // int64_t, in bytes; perhaps BH_NO_CHANGE, like the next
	BH_SIGNED,       // int64_t
	BH_ID,           // uint64_t, or 0 for none
	BH_MILLISECONDS, // uint64_t, in nanoseconds
	BH_FLAG,         // bool
	BH_TRUTH,        // enum bh_truth
	BH_CHARS,        // an array that holds a string
	BH_TEXT,         // char *
	BH_TEXTS,        // bh_strings
	BH_SENDERS,      // the same, or null if the node lacks them
	BH_ATOM_TEXT,    // bh_term
	BH_PID_TEXT,     // bh_term
	BH_SEVERITY,     // enum bh_grade, like the next
	BH_SUSPICION,
	BH_TITLE,     // a struct bh_process_row
	BH_TITLE_OF,  // a pointer to one
	BH_CERTAINTY, // bool: it is inferred
	BH_KIND_NAME, // const struct bh_finding_kind *
	BH_FRAME,     // const struct bh_site *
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
	BH_ROWS, // a BH_VEC of the kind `inner`, which only JSON has
};

// What it takes to put names to the words in a row.
struct bh_spelling {
	struct bh_node *node;
	struct bh_style style;
	struct bh_reading *reading;    // for owners
	struct bh_directory directory; // for pids
	const void *context;           // for the functions of one descriptor
};

typedef void bh_say(bh_text *out, const struct bh_spelling *spelling, const void *row);

struct bh_column {
	const char *key;     // NULL if only text has it
	const char *sql_key; // if that differs
	enum bh_column_type type;
	size_t offset;
	const char *about; // for the manual
	bool may_be_null, is_only_in_sql;
	const struct bh_row_kind *inner;
	const char *sort; // its name for --sort, if rows can be sorted by it
	size_t least;     // 1 + the offset of a lower bound, which stands in for an unknown value

	// In text:
	unsigned place;       // from 1; or 0, to leave it out
	const char *heading;  // or NULL, for a line of its own below that place
	unsigned least_width; // of a window that has room for it
	bh_say *say;          // if the cell is more than the value
};

struct bh_row_kind {
	const char *name, *about;
	size_t stride;
	const struct bh_column *columns;
	size_t column_count;
};

// For a list of columns, with ROW defined as the type of its rows. After the type comes what the
// manual says of it, and then any other members.
#define BH_NAMED(text, member, kind, ...)                                                          \
	{                                                                                          \
		.key = (text), .type = kind, .offset = offsetof(ROW, member), .about = __VA_ARGS__ \
	}
#define BH_COLUMN(member, ...) BH_NAMED(#member, member, __VA_ARGS__)
#define BH_ONLY_TEXT(kind, function, ...)                                                          \
	{                                                                                          \
		.type = kind, .say = function, __VA_ARGS__                                         \
	}
#define BH_SHOWN(number, text) .place = (number), .heading = (text)
#define BH_AT_LEAST(member) .least = (1 + offsetof(ROW, member))
#define BH_OR_NULL .may_be_null = true

// Five columns of a struct bh_owner. The arguments after it are for the one in words.
#define BH_OWNER_COLUMNS(member, ...)                                                              \
	BH_NAMED("kind", member, BH_OWNER_KIND,                                                    \
		 "`process`, `table`, `persistent_term`, `timers`, `port`, `connection`, "         \
		 "`module` or `vm`"),                                                              \
		BH_NAMED("holder", member, BH_OWNER_WORDS, "the owner, in words", __VA_ARGS__),    \
		BH_NAMED("pid", member, BH_OWNER_PID, "the owner's pid, if it is a process",       \
			 BH_OR_NULL),                                                              \
		BH_NAMED("table", member, BH_OWNER_TABLE, "the owner's name, if it is a table",    \
			 BH_OR_NULL),                                                              \
		BH_NAMED("table_id", member, BH_OWNER_TABLE_ID, "the id of that table",            \
			 BH_OR_NULL)

// Defines bh_NAME_table from the array NAME_columns.
#define BH_ROW_KIND(kind, text)                                                                    \
	const struct bh_row_kind bh_##kind##_table = {#kind, text, sizeof(ROW), kind##_columns,    \
						      BH_COUNT(kind##_columns)}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define BH_EACH_COLUMN(column, kind)                                                               \
	for (const struct bh_column *column = (kind)->columns;                                     \
	     column < (kind)->columns + (kind)->column_count; column++)
// NOLINTEND(bugprone-macro-parentheses)
