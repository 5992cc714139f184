// What tracing needs to know of a VM's layout.
#pragma once

#include "erts/vm.h"
#include "probe/protocol.h"

struct bh_probe_layout bh_probe_layout(const struct bh_profile *profile);
// Changes when code is loaded or purged. 0 if the VM cannot be read.
uint64_t bh_code_stamp(const struct bh_roots *roots, struct bh_memory *memory);
// The address of whatever process is in this pid's slot of the table, or 0.
bh_addr bh_find_process(const struct bh_vm *vm, struct bh_memory *memory, bh_term pid);
