// The functions that a running target has loaded, found as its dynamic loader would find them: from
// the list of its libraries and their tables of symbols, all in its own memory. No file is opened,
// since the one at a library's path need not be the one that is loaded.
#pragma once

#include "os/live.h"

// A function of the C library, or 0.
bh_addr bh_dynamic_find(struct bh_live *live, const char *name);
