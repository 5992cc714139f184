// The kinds of input, finding, row and SQL table, from which tools/generate writes part of the
// manual.
#pragma once

#include "output/json/json.h"

void bh_json_names(struct bh_json *json);
