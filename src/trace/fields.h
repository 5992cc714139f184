// Reading the events of a trace. They may come from a file, so any key may be missing, or have a
// value of another type.
#pragma once

#include "base/text.h"

#include <jansson.h>

struct bh_bytes bh_traced_text(const json_t *object, const char *key); // `at` is NULL without one
uint64_t bh_traced_number(const json_t *object, const char *key);      // or BH_UNKNOWN

// `syntax` is "erlang" or "elixir"; with NULL, each module is written in its own.
bool bh_traced_is_elixir(const char *syntax, struct bh_bytes atom);
void bh_put_traced_frame(bh_text *out, const char *syntax, const json_t *frame); // Erlang or native
