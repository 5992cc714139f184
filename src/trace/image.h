// The files that go into a node.
#pragma once

#include "base/error.h"
#include "base/text.h"

struct bh_bytes bh_probe_library(void);
struct bh_error *bh_probe_check(void); // an error if there is no probe for this processor
// A module with one function, load(Path), that loads the library and gives it the invitation. A
// shell cannot call erlang:load_nif/2 itself, and a release need not have the compiler.
void bh_probe_module(uint64_t invitation, bh_text *beam);
