// From OTP 25 to 29. Generated code and C share the thread's stack, and the process's stack has a
// register of its own. A function pushes its return address there first, and pops it last.
#include "erts/code.h"
#include "erts/jit.h"

#define INSTRUCTION ((uint64_t)4)
#define LONGEST_EXIT 8 // instructions from popping the return address to leaving
#define LONGEST_EPILOGUE 32
#define MOST_C_FRAMES 4096

enum {
	SCRATCH = 14,
	SCHEDULER = 19, // its registers, which are the base of its C stack
	STACK,
	PROCESS,
	HEAP = 23,
	FRAME = 29,
	LINK,
	SP,
	PC
};

#define PUSH_LINK (0xf81f8c00 | STACK << 5 | LINK)     // str x30, [x20, #-8]!
#define SHRINK_STACK (0x91000000 | STACK << 5 | STACK) // add x20, x20, #N
#define JUMP_TO_SCRATCH (0xd61f0000 | SCRATCH << 5)
#define STORE_PAIR 0xa9000000
#define LOAD_PAIR 0xa9400000

// 0, which is no instruction, if it is not in the core.
static uint32_t instruction_at(struct bh_vm *vm, bh_addr address)
{
	uint32_t word = 0;
	return bh_read(vm->node.memory, address, sizeof(word), &word) ? word : 0;
}

// b, bl, br, blr or ret
static bool is_transfer(uint32_t word)
{
	return (word & 0x7c000000) == 0x14000000 || (word & 0xff9ffc1f) == 0xd61f0000;
}

static bool is_register_call(uint32_t word)
{
	return (word & 0xfffffc1f) == 0xd63f0000;
}

// ldr x30, [x20], #N or ldp R, x30, [x20], #N
static bool pops_link(uint32_t word)
{
	return (word & 0xffe00fff) == (0xf8400400 | STACK << 5 | LINK) ||
	       (word & 0xffc07fe0) == (0xa8c00000 | LINK << 10 | STACK << 5);
}

// ldp R, x30, [any, #N], which from OTP 26 may come before the frame is dropped
static bool loads_link(uint32_t word)
{
	return (word & 0xffc07c00) == (LOAD_PAIR | LINK << 10);
}

static bool is_link_in_register(struct bh_vm *vm, bh_addr counter)
{
	bool has_shrunk = false;
	if (instruction_at(vm, counter) == PUSH_LINK)
		return true;
	for (uint64_t back = 1; back <= LONGEST_EXIT; back++) {
		uint32_t word = instruction_at(vm, counter - back * INSTRUCTION);
		if (pops_link(word) || (has_shrunk && loads_link(word)))
			return true;
		if (word == PUSH_LINK || is_transfer(word))
			break;
		has_shrunk |= (word & 0xff8003ff) == SHRINK_STACK;
	}
	return false;
}

static bool is_jump(uint32_t word)
{
	return (word & 0xfc000000) == 0x14000000;
}

// A far call goes through a jump that may lie in any function of the module: a direct one that
// nothing falls into, or one through the scratch register.
static bool is_veneer(struct bh_vm *vm, bh_addr counter)
{
	uint32_t before = instruction_at(vm, counter - INSTRUCTION);
	uint32_t word = instruction_at(vm, counter);
	return word == JUMP_TO_SCRATCH ||
	       (!is_transfer(word) &&
		instruction_at(vm, counter + INSTRUCTION) == JUMP_TO_SCRATCH) ||
	       (is_jump(word) && is_jump(before));
}

// A shared routine that calls others first saves its own return address, in a frame on the C stack.
static bh_addr routine_return(struct bh_vm *vm, bh_addr frame, bh_addr base, bh_addr otherwise)
{
	return frame < base ? bh_peek(vm->node.memory, base - BH_WORD) : otherwise;
}

static bool stand_in_code(struct bh_vm *vm, const struct bh_core *core,
			  const struct bh_registers *thread, struct bh_stance *stance)
{
	const uint64_t *words = thread->words;
	// C code may leave the process's registers as they are, while it changes the header.
	if (!bh_core_is_generated(core, words[PC]))
		return false;
	bool is_in_function = bh_code_site(vm, words[PC]);
	if (is_in_function && is_link_in_register(vm, words[PC])) {
		*stance = (struct bh_stance){words[PC], words[LINK]};
	} else if (is_in_function && !is_veneer(vm, words[PC])) {
		stance->counter = words[PC];
	} else {
		bh_addr link = routine_return(vm, words[SP], words[SCHEDULER], words[LINK]);
		bool is_pushed = link == bh_peek(vm->node.memory, words[STACK]);
		stance->counter = is_pushed ? 0 : link - 1;
	}
	return true;
}

// As on x86-64, the code after a call loads both tops only if they were saved before it.
static bool has_saved_tops(struct bh_vm *vm, bh_addr address)
{
	uint32_t tops = (uint32_t)(vm->profile.heap_top / BH_WORD) << 15 | STACK << 10 |
			PROCESS << 5 | HEAP;
	if (!is_register_call(instruction_at(vm, address - INSTRUCTION)))
		return false;
	for (uint64_t i = 0; i < LONGEST_EPILOGUE; i++) {
		uint32_t word = instruction_at(vm, address + i * INSTRUCTION);
		if (word == (LOAD_PAIR | tops) || word == (STORE_PAIR | tops) || is_transfer(word))
			return word == (LOAD_PAIR | tops);
	}
	return false;
}

// With pointer authentication, C code signs its return addresses in the bits above the address.
static bh_addr without_signature(bh_addr link)
{
	return link & (((bh_addr)1 << BH_ADDRESS_BITS) - 1);
}

// The chain of frames leads to the call, unless a signal's handler is among them: that returns
// into the vDSO, and what it interrupted need not have been a call.
static bool stand_in_call(struct bh_vm *vm, const struct bh_core *core,
			  const struct bh_registers *thread, bh_addr base, struct bh_stance *stance)
{
	bh_addr frame = thread->words[FRAME];
	bh_addr link = without_signature(thread->words[LINK]);
	for (int left = MOST_C_FRAMES; !bh_core_is_generated(core, link); left--) {
		const struct bh_mapping *mapping = bh_mappings_find(&core->mappings, link);
		uint64_t saved[2];
		if (!left || (mapping && !strcmp(mapping->name, "[vdso]")) ||
		    frame < thread->words[SP] || frame >= base ||
		    !bh_read(vm->node.memory, frame, sizeof(saved), saved))
			return false;
		frame = saved[0];
		link = without_signature(saved[1]);
	}
	bool is_in_function = bh_code_site(vm, link - 1);
	stance->counter = (is_in_function ? link : routine_return(vm, frame, base, link)) - 1;
	return has_saved_tops(vm, link);
}

const struct bh_jit bh_jit_arm64 = {
	.process = PROCESS,
	.heap_top = HEAP,
	.stack_top = STACK,
	.held_count = BH_HELD_ARGUMENTS,
	.held = {25, 26, 27, 28, 15, 16},
	.stand_in_code = stand_in_code,
	.stand_in_call = stand_in_call,
};
