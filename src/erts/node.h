// Makes a VM, with the operations that let the model look into its terms.
#pragma once

#include "erts/vm.h"

struct bh_vm *bh_vm_create(const struct bh_profile *profile, const struct bh_roots *roots,
			   struct bh_memory *memory);
void bh_vm_destroy(struct bh_vm *vm);
