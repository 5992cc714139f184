// What the entries of a collection have in common, from a sample of them. A collection is a table,
// a map, a list or the like.
#pragma once

#include "term/syntax.h"

#define BH_SAMPLED_ENTRIES 1000
#define BH_MOST_FIELDS 32

enum bh_form {
	BH_NO_FORM,
	BH_LIST_FORM,
	BH_QUEUE_FORM,
	BH_BAG_FORM, // a table that may have many rows for a key
	// These have one entry for each key.
	BH_TABLE_FORM,
	BH_MAP_FORM,
	BH_DICT_FORM,
	BH_TREE_FORM,
	BH_SET_FORM,
	BH_DICTIONARY_FORM,
	BH_PERSISTENT_FORM,
};

// What a field holds.
enum bh_sort {
	BH_ANY_SORT,
	BH_INTEGER_SORT,
	BH_TIME_SORT,
	BH_UNIQUE_SORT, // from erlang:unique_integer or monotonic_time
	BH_REFERENCE_SORT,
	BH_PID_SORT, // local
	BH_PATH_SORT,
	BH_TEXT_SORT,
	BH_FUN_SORT,
};

// The terms at one place in the entries.
struct bh_entry_field {
	uint64_t place;
	char name[80]; // "element 3", or the key of a map; empty for all of a key or a value
	bool is_in_key, is_first;
	enum bh_sort sort;              // of the first that was seen
	uint64_t count, distinct_count; // the second is unknown for the numbers of a redacted node
	uint64_t words;                 // in all, as far as they were looked into
	struct bh_map hashes;
	bh_words pids;
};

struct bh_entries {
	enum bh_form form;
	uint64_t count, sample_count;
	uint64_t distinct_key_count; // in the sample, like the next two
	uint64_t stopped_count;      // the children of a supervisor that are not running
	uint64_t longest_lists;      // the sum of the lengths of each entry's longest
	struct bh_map keys;
	BH_VEC(struct bh_entry_field) fields;
};

// `key` is BH_NONE in a list. A row of a table is its own value, without the element `skipped`,
// which counts from 1.
void bh_entries_add(struct bh_entries *entries, struct bh_process *process, struct bh_style style,
		    bh_term key, bh_term value, uint64_t skipped);
void bh_entries_deinit(struct bh_entries *entries);

// Whether an entry belongs to the sample. It goes by a hash, so that no pattern in the data does.
static inline bool bh_is_sampled(uint64_t identity, uint64_t count)
{
	return bh_mix(1, identity) % (count / BH_SAMPLED_ENTRIES + 1) == 0;
}

const char *bh_form_name(enum bh_form form); // "list"
const char *bh_sort_name(enum bh_sort sort); // "a reference", or NULL
