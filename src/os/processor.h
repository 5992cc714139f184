// What differs between processors, as the kernel shows them. Both are little-endian, with words of
// 64 bits. What the VM does on each is in erts/jit.h.
#pragma once

#include "os/memory.h"

#define BH_ADDRESS_BITS 48 // x86-64 uses 47, and both give more only to a program that asks
#define BH_MOST_REGISTERS 34

enum bh_processor {
	BH_X86_64,
	BH_ARM64,
	BH_OTHER_PROCESSOR
};

#if !defined(__x86_64__) && !defined(__AARCH64EL__)
#error "beamheap builds for x86-64 and arm64 only"
#endif

// In the order of the kernel's user_regs_struct.
struct bh_registers {
	uint64_t words[BH_MOST_REGISTERS];
};
typedef BH_VEC(struct bh_registers) bh_register_sets;

struct bh_architecture {
	const char *name; // as snapshots store it
	uint16_t machine; // in an ELF header
	uint8_t register_count;
	uint8_t counter, stack; // which of the registers
};

const struct bh_architecture *bh_architecture_of(enum bh_processor processor); // not of "other"
enum bh_processor bh_processor_of_elf(const unsigned char *ident, uint16_t machine);
