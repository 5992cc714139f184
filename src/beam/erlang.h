// Gives origins to the variables in Erlang's abstract format.
#pragma once

#include "beam/scope.h"

// Both are by bh_name_key.
struct bh_definitions {
	struct bh_map records;   // a name and 0, to the tree of its fields
	struct bh_map functions; // a name and an arity, to where its form begins
};

void bh_walk_erlang(struct bh_scopes *scopes, const struct bh_definitions *definitions,
		    const struct bh_tree *function);
