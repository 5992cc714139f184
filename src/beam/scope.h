// The variables of one function's source, with their origins, and which of them are in scope at
// each place where a process can stand. The walkers of the two languages fill it in.
#pragma once

#include "beam/origins.h"
#include "beam/tree.h"

struct bh_binding {
	uint64_t key;         // tells variables apart; 0 for a mark
	struct bh_bytes name; // empty if nobody wrote it
	bool is_from_macro;
	bh_origin origin;
	uint32_t previous; // bindings form chains, each of which is a scope; 0 ends one
};

struct bh_point {
	uint32_t line;
	bh_origin place; // as in a bh_stop
	uint32_t scope;
};

struct bh_scopes {
	struct bh_origins *origins;
	BH_VEC(struct bh_binding) bindings; // from 1
	BH_VEC(struct bh_point) points;
	uint32_t scope;  // the last binding of the current one
	uint32_t clause; // of the function, from 1
	unsigned depth;
	uint64_t step_count;
	bool has_failed; // part of the source was not walked, so nothing can be named
};

void bh_scopes_init(struct bh_scopes *scopes, struct bh_origins *origins);
void bh_scopes_deinit(struct bh_scopes *scopes);

// Around each step into a tree. False if that is too deep or too large, and then it is not left.
bool bh_scopes_descend(struct bh_scopes *scopes);
bh_origin bh_scopes_ascend(struct bh_scopes *scopes, bh_origin result); // returns that

void bh_bind(struct bh_scopes *scopes, uint64_t key, struct bh_bytes name, bh_origin origin);
// Looks among the bindings that were made after `outer`, which may be 0. NULL if it is not there.
const struct bh_binding *bh_look_up(struct bh_scopes *scopes, uint64_t key, uint32_t outer);
// For a fun's argument or a generator's element, which is ambiguous if an outer one has it too.
bh_origin bh_open_scope(struct bh_scopes *scopes, bh_origin origin);

// An expression makes a new value with this origin, which is returned.
bh_origin bh_made(struct bh_scopes *scopes, bh_origin origin);
// The same for a part of a term, and for the result of branches, if those are new.
bh_origin bh_made_part(struct bh_scopes *scopes, bh_origin part);
bh_origin bh_made_choice(struct bh_scopes *scopes, const bh_ids *branches);
// These add a point too. The first returns `place`.
bh_origin bh_reach(struct bh_scopes *scopes, uint32_t line, bh_origin place);
bh_origin bh_reach_call(struct bh_scopes *scopes, uint32_t line, struct bh_callee callee,
			const bh_origin arguments[BH_SEEN_ARGUMENTS]);
bh_origin bh_reach_unnamed(struct bh_scopes *scopes, uint32_t line, const char *name);

// The variable that has this origin at that place, or an empty name.
struct bh_bytes bh_variable_at(struct bh_scopes *scopes, uint32_t line, bh_origin place,
			       bh_origin origin);

uint64_t bh_name_key(struct bh_bytes name, uint64_t number);
