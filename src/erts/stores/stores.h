// A VM's stores and allocators, behind the model's `bh_stores`. Nothing here stops the VM.
#pragma once

#include "erts/stores/depot.h"

struct bh_stores *bh_depot_create(struct bh_vm *vm, const struct bh_scene *scene);
// Appends where heaps and binaries that have been freed may still lie. Needs the blocks.
void bh_depot_freed(struct bh_stores *stores, bh_spans *spans);
