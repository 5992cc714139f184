// From OTP 24 to 29. Generated code runs on the process's own stack, and C code never does.
#include "erts/jit.h"

#define EPILOGUE_BYTES 96
#define LOADS_APART 12

enum {
	R15 = 0,
	R13 = 2,
	RBX = 5,
	RIP = 16,
	RSP = 19
};

static bool stand_in_code(struct bh_vm *vm, const struct bh_core *core,
			  const struct bh_registers *thread, struct bh_stance *stance)
{
	(void)vm;
	(void)core;
	stance->counter = thread->words[RIP];
	return true;
}

// mov REGISTER, [r13 + offset]
static bool is_load(const uint8_t *code, uint32_t offset)
{
	return (code[0] & ~4) == 0x49 && code[1] == 0x8b && (code[2] & 0xc7) == 0x45 &&
	       code[3] == offset;
}

// mov rsp, REGISTER
static bool is_stack_switch(const uint8_t *code)
{
	return (code[0] & ~4) == 0x48 && code[1] == 0x89 && (code[2] & 0xc7) == 0xc4;
}

// Generated code saves the tops of the stack and the heap only for a C function that may need
// them, and then loads both afterwards. So the code at the return address shows whether the header
// is up to date.
static bool has_saved_tops(struct bh_vm *vm, bh_addr address)
{
	const struct bh_profile *profile = &vm->profile;
	uint8_t code[EPILOGUE_BYTES + LOADS_APART + BH_WORD];
	if (!bh_read(vm->node.memory, address, sizeof(code), code))
		return false;
	size_t at = 0;
	while (!is_load(code + at, profile->stack_top)) {
		if (is_stack_switch(code + at) || ++at == EPILOGUE_BYTES)
			return false;
	}
	for (size_t end = at + LOADS_APART; at < end; at++) {
		if (is_load(code + at, profile->heap_top))
			return true;
	}
	return false;
}

// The first word of the C stack is where the call will return to.
static bool stand_in_call(struct bh_vm *vm, const struct bh_core *core,
			  const struct bh_registers *thread, bh_addr base, struct bh_stance *stance)
{
	(void)core;
	bh_addr address = bh_peek(vm->node.memory, base - BH_WORD);
	stance->counter = address - 1;
	return thread->words[RSP] < base && has_saved_tops(vm, address);
}

const struct bh_jit bh_jit_x86_64 = {
	.process = R13,
	.heap_top = R15,
	.stack_top = RSP,
	.x_array = RBX,
	.stand_in_code = stand_in_code,
	.stand_in_call = stand_in_call,
};
