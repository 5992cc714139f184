// Which pages to copy of a VM whose kernel does not say which are resident.
#pragma once

#include "erts/stores/reader.h"

// Appends whole pages, and merges the list. The input's memory must be the VM's, and its list of
// resident pages the empty one. Generated code is listed at the address where it runs.
void bh_list_touched(const struct bh_vm *vm, const struct bh_store_input *input, bh_spans *pages);
