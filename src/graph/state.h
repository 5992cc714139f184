// Where OTP's behaviours keep the user's state.
#pragma once

#include "term/syntax.h"

#define BH_IN_ARGUMENTS SIZE_MAX

struct bh_state {
	bh_term term;
	char *path;     // "state", "state.data", "state[my_handler]"
	size_t frame;   // that holds it, or BH_IN_ARGUMENTS
	bh_term module; // the callback module, if the state names it
};
typedef BH_VEC(struct bh_state) bh_states;

// Returns the name of the behaviour, or NULL. `states` may be NULL; the caller frees the paths.
const char *bh_find_states(struct bh_process *process, struct bh_style style, bh_states *states);
// Also those that take no room on a heap, such as an atom.
void bh_find_all_states(struct bh_process *process, struct bh_style style, bh_states *states);
