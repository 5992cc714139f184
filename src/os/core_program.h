// A core and the executable that it was of: telling whether a file is that one, and joining them.
#pragma once

#include "os/core.h"

// Appends the program's initialised data as it was at the end, or as much as is in the core.
void bh_core_program_data(struct bh_core *core, bh_text *data);

// How a file differs from the program that was dumped, or NULL. The caller frees it.
char *bh_core_compare(struct bh_core *core, const struct bh_executable *executable);
// From now on, the parts of the program that were not dumped are read from this, which must last.
void bh_core_adopt(struct bh_core *core, const struct bh_executable *executable);
