// Gives origins to the variables in Elixir's syntax trees, as they are once macros are expanded.
#pragma once

#include "beam/scope.h"

void bh_walk_elixir(struct bh_scopes *scopes, const struct bh_tree *definition);
