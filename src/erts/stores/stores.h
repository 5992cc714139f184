// A VM's stores and allocators, behind the model's `bh_stores`. Nothing here stops the VM.
#pragma once

#include "erts/stores/reader.h"

struct bh_stores *bh_stores_create(struct bh_vm *vm, const struct bh_store_input *input);
// Appends where data that has been freed may still lie: free blocks, cached segments, and the
// blocks of processes' heaps, whose unused parts hold whatever was there before. Needs the blocks.
struct bh_error *bh_stores_leftovers(struct bh_stores *stores, bh_spans *spans);
