// A VM's stores and allocators, behind the model's `bh_stores`. Nothing here stops the VM.
#pragma once

#include "erts/stores/depot.h"

struct bh_stores *bh_depot_create(struct bh_vm *vm, const struct bh_scene *scene);
// Appends where data that has been freed may still lie: free blocks, cached segments, and the
// blocks of processes' heaps, whose unused parts hold whatever was there before. Needs the blocks.
struct bh_error *bh_depot_leftovers(struct bh_stores *stores, bh_spans *spans);
