// A hop leads from a term to one of its parts, as a program sees them. It is written as a step of a
// path in two ways: for all hops like it (`[*]`), or for this one alone (`[200417]`).
#pragma once

#include "term/syntax.h"

enum bh_hop_kind {
	BH_NO_HOP,      // the root is the term itself
	BH_TO_FIELD,    // `key` is an atom, of a small map, a native record or the dictionary
	BH_TO_ELEMENT,  // `index` of a tuple that is no array, or of the arguments
	BH_TO_CAPTURED, // `index` of a closure's variables
	BH_TO_ITEM,     // `index` of a list, an array or a queue
	BH_TO_TAIL,     // of an improper list
	BH_TO_VALUE,    // of `key`
	BH_TO_KEY,
	BH_TO_SLOT,    // `index` of a frame
	BH_TO_MESSAGE, // `index` of the process's
	BH_TO_ENTRY,   // the {Key, Value} of `key` in the dictionary
	BH_TO_STATE,   // `text` is the step, and `key` a handler's module
};

struct bh_hop {
	enum bh_hop_kind kind;
	bh_term from, to; // the first is BH_NONE at a root
	bh_term key;
	uint64_t index; // from 0
	const char *text;
	const struct bh_frame *frame; // of a slot
	bh_term module;               // whose record definitions probably apply to `to`
};

typedef bool bh_hop_visitor(void *context, const struct bh_hop *hop); // false ends the walk

// The parts of the term that `arrival` leads to. These return false if some could not be read.
bool bh_each_hop(struct bh_process *process, const struct bh_hop *arrival, bh_hop_visitor *visit,
		 void *context);
// The same for the entries of a dict, a queue, a gb_trees or a set, if that is what it looks like.
bool bh_each_entry_hop(struct bh_process *process, const struct bh_hop *arrival,
		       bh_hop_visitor *visit, void *context);

// The source variable of a slot or of what a closure has captured; or NULL.
const char *bh_hop_variable(struct bh_process *process, const struct bh_hop *hop);
// Appends the names of a tuple's fields, after its tag, if they are known.
void bh_record_fields(struct bh_process *process, bh_term module, bh_term tuple,
		      bh_strings *fields);
// A key is written only if `is_exact`, and its data only if the style shows that.
void bh_put_hop(bh_text *out, struct bh_process *process, struct bh_style style,
		const struct bh_hop *hop, bool is_exact);
