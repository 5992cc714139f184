// The names that the VM gives to its blocks and its allocators, from OTP 21 to 29.
#pragma once

// What a block is for, as far as its type tells.
enum bh_purpose {
	BH_USE_VM,
	BH_USE_HEAPS,
	BH_USE_MESSAGES,
	BH_USE_PROCESSES,
	BH_USE_MONITORS,
	BH_USE_TIMERS,
	BH_USE_BINARIES,
	BH_USE_ETS,
	BH_USE_PERSISTENT_TERMS,
	BH_USE_ATOMS,
	BH_USE_CODE,
	BH_USE_PORTS,
	BH_USE_NATIVE,
	BH_USE_KINDS
};

// One line about a type, such as "old_heap", or an allocator, such as "eheap_alloc". NULL if
// unknown.
const char *bh_explain_allocation(const char *type);
enum bh_purpose bh_purpose_of_allocation(const char *type); // BH_USE_VM if unknown
