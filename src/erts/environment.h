// The VM keeps its own copy of its environment, which os:putenv/2 changes and /proc does not show.
#pragma once

#include "os/memory.h"

// The value of a variable, or NULL. `data` is the executable's data and bss. The caller frees it.
char *bh_environment_get(struct bh_memory *memory, struct bh_span data, const char *name);
