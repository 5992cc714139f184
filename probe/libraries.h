// The libraries of the VM, as the keeper sees them: where their code is, and their calls to malloc.
#pragma once

#include "probe.h"

bool find_own_places(void); // fills in the extents of `probe`
// Lists them for the unwinder and hooks their imports. Unless `is_thorough`, that is done only if
// one has come or gone.
void scan_libraries(bool is_thorough);
void unhook_libraries(void);
