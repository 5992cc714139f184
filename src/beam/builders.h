// Which functions construct each struct, record and tagged tuple.
#pragma once

#include "base/text.h"

#include <jansson.h>

#define BH_MOST_BUILDERS 3 // with more, naming them says nothing

// Adds those of a .beam file to an index, which starts as an empty object.
void bh_add_builders(json_t *index, struct bh_bytes file);
// Each is [Module, Function, Arity]. A struct has a `tuple_size` of 0. NULL if there are none, or
// too many.
const json_t *bh_builders_of(const json_t *index, struct bh_bytes name, uint64_t tuple_size);
