// Walks a C stack by its .eh_frame. The compiler's own unwinder takes the loader's lock, and trusts
// what it reads.
#pragma once

#include "peek.h"

// The JIT keeps the Erlang stack pointer in rbp during some calls (in r12 on OTP 24), and the
// process in r13. The interpreter has its place in rbx, and the stack pointer in r13.
struct registers {
	uint64_t pc, sp, rbx, rbp, r12, r13;
};

enum step {
	STEPPED,
	IN_NO_LIBRARY, // the JIT's code, then
	STUCK,
};

// Replaces a frame by its caller's. `pc` is a return address.
enum step unwind(struct peeker *peeker, struct registers *frame);
