#pragma once

#include "erts/vm.h"

// Checks a profile against a sample of the target's own processes. On success,
// `*has_exact_sizes` says whether the allocator's block sizes also bear out the sizes in it.
struct bh_error *bh_verify(struct bh_vm *vm, bool *has_exact_sizes);
