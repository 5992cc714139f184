// The records of a redacted snapshot. Each is one number for each of its fields, and the file names
// the fields, so a reader passes over those that it does not know and does without those that are
// missing. These tables are also the list of what a redacted snapshot may hold besides terms.
#pragma once

#include "model/crash.h"
#include "model/stores.h"

enum bh_stored_type {
	BH_STORED_QUANTITY, // may be BH_UNKNOWN
	BH_STORED_NUMBER,   // of any width
	BH_STORED_FLAG,
	BH_STORED_ADDRESS,
	BH_STORED_NAME, // an atom, a local pid or port, or BH_NONE
	BH_STORED_SITE,
	// The rest are stored as the number of a text.
	BH_STORED_TEXT,
	BH_STORED_OPTIONAL_TEXT,
	BH_STORED_BYTES,
	BH_STORED_CHARACTERS, // an array
	BH_STORED_CHOICE,
};

struct bh_stored_field {
	const char *name;
	enum bh_stored_type type;
	size_t offset, size;
	const char *(*choice)(unsigned number); // NULL past the last
};

struct bh_atom_entry {
	uint64_t index;
	struct bh_bytes text;
};

// A frame of the process that a scheduler was running.
struct bh_caller {
	uint64_t scheduler; // an index
	const struct bh_site *site;
};

// What a process or a part has besides its terms and its lists.
struct bh_head {
	struct bh_vitals vitals;
	struct bh_tally tally;
	uint64_t used_words, queued_words, dictionary_words;
	uint64_t spare_bytes; // that are resident
	uint64_t dead_resource_count;
};

// All that is stored once for the node.
struct bh_lists {
	BH_VEC(struct bh_atom_entry) atoms;
	BH_VEC(struct bh_site) sites;
	BH_VEC(struct bh_fun) funs;
	struct bh_stores stores;
	struct bh_usage usage;
	struct bh_atom_pattern atom_pattern;
	struct bh_crash crash;
	BH_VEC(struct bh_caller) callers;
};

enum bh_record_kind {
	// In the unit of a process or a part:
	BH_RECORD_HEAD,
	BH_RECORD_BINARY,
	BH_RECORD_LOAN,
	// In bh_lists, where others refer to these:
	BH_RECORD_ATOM,
	BH_RECORD_SITE,
	BH_RECORD_FUN,
	// And the rest:
	BH_FIRST_LIST,
	BH_RECORD_KINDS = BH_FIRST_LIST + 21,
};

struct bh_record_layout {
	const char *name;
	const struct bh_stored_field *fields;
	size_t field_count;
	size_t place;  // in bh_lists
	size_t stride; // of the array that is there; 0 if the fields are those of bh_lists itself
};

extern const struct bh_record_layout bh_layouts[BH_RECORD_KINDS];

typedef BH_VEC(char) __attribute__((may_alias)) bh_any_vec;

// NULL for a record of which there is one.
static inline bh_any_vec *bh_list_of(struct bh_lists *lists, const struct bh_record_layout *layout)
{
	return layout->stride ? (bh_any_vec *)((char *)lists + layout->place) : NULL;
}

void bh_lists_deinit(struct bh_lists *lists);
