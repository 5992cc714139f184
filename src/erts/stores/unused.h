// The memory of a VM that holds nothing, and that a snapshot can do without.
#pragma once

#include "model/stores.h"
#include "os/memory.h"

// Appends the whole pages inside cached segments and large free blocks, and merges the list. No
// header lies in them, so the carriers can still be walked. The stores need not have their blocks.
void bh_list_unused(struct bh_stores *stores, const bh_spans *resident, bh_spans *pages);
