// Which pages to copy of a VM whose kernel does not say which are resident.
#pragma once

#include "erts/stores/depot.h"

// Appends whole pages, and merges the list. The scene's memory must be the VM's, and its list of
// resident pages the empty one. Generated code is listed at the address where it runs.
void bh_list_touched(const struct bh_vm *vm, const struct bh_scene *scene, bh_spans *pages);
