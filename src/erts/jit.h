// Where the JIT keeps a running process's state, on each processor.
#pragma once

#include "erts/vm.h"
#include "os/core.h"

#define BH_HELD_ARGUMENTS 6

// Where a thread stands in Erlang code.
struct bh_stance {
	bh_addr counter; // if it is in no module, the stack's first return addresses are tried
	bh_addr link;    // the return address of the function at `counter`, if not on the stack
};

struct bh_jit {
	uint8_t process, heap_top, stack_top;        // which of the registers
	uint8_t held_count, held[BH_HELD_ARGUMENTS]; // those that hold the first x registers
	uint8_t x_array; // if there are none, the one with the address of x0

	// For a thread whose registers name the process. False if it is not in generated code.
	bool (*stand_in_code)(struct bh_vm *vm, const struct bh_core *core,
			      const struct bh_registers *thread, struct bh_stance *stance);
	// For a scheduler whose C stack grows down from `base`. False unless it is in a call from
	// generated code for which the tops of the heap and the stack were saved in the header.
	bool (*stand_in_call)(struct bh_vm *vm, const struct bh_core *core,
			      const struct bh_registers *thread, bh_addr base,
			      struct bh_stance *stance);
};

extern const struct bh_jit bh_jit_x86_64, bh_jit_arm64;
