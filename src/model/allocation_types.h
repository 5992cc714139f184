// The names that the VM gives to its blocks and its allocators, from OTP 21 to 29.
#pragma once

// What a block is for, as far as its type tells.
enum bh_purpose {
	BH_PURPOSE_VM,
	BH_PURPOSE_HEAPS,
	BH_PURPOSE_MESSAGES,
	BH_PURPOSE_PROCESSES,
	BH_PURPOSE_MONITORS,
	BH_PURPOSE_TIMERS,
	BH_PURPOSE_BINARIES,
	BH_PURPOSE_ETS,
	BH_PURPOSE_PERSISTENT_TERMS,
	BH_PURPOSE_ATOMS,
	BH_PURPOSE_CODE,
	BH_PURPOSE_PORTS,
	BH_PURPOSE_NATIVE,
	BH_PURPOSES
};

// One line about a type, such as "old_heap", or an allocator, such as "eheap_alloc". NULL if
// unknown.
const char *bh_explain_allocation(const char *type);
enum bh_purpose bh_purpose_of_allocation(const char *type); // BH_PURPOSE_VM if unknown
