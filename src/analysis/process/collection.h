// The containers that Erlang and Elixir build out of plain terms, seen as their entries.
#pragma once

#include "analysis/process/entries.h"

// `key` is BH_NONE in a list or a queue, and `value` in a set. False ends the walk.
typedef bool bh_entry_visitor(void *context, bh_term key, bh_term value);

enum bh_form bh_form_of(struct bh_process *process, bh_term term); // BH_NO_FORM for others
// Returns how many it visited.
uint64_t bh_each_entry(struct bh_process *process, bh_term collection, bh_entry_visitor *visit,
		       void *context);
uint64_t bh_entry_count(struct bh_process *process, bh_term collection);
