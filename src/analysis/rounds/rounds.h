// What grows with the number of calls of a function, from readings between rounds of such calls.
// docs/guides/tests.md gives the rules.
#pragma once

#include "analysis/rounds/state.h"

// Reads the next source. The first and the latest must stay open.
struct bh_error *bh_rounds_add(struct bh_rounds *rounds, struct bh_source *source);
void bh_rounds_judge(struct bh_rounds *rounds); // once, after the last
void bh_rounds_deinit(struct bh_rounds *rounds);
