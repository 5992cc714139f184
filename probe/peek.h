// Reads that cannot fault. The kernel is asked for the bytes, through /proc/self/mem, and answers
// with an error where a load would have ended the VM.
//
// A program that is not dumpable, such as one with a capability, may not open that file. There the
// kernel is asked to write the bytes into the channel, which only root can then open.
#pragma once

#include "probe.h"

struct peeker {
	int bench;
	struct extent held; // by the bench
};

// These two enclose an order.
bool begin_peeking(void);
void end_peeking(void);

bool peeker_init(struct peeker *peeker); // false if every bench is in use
void peeker_deinit(struct peeker *peeker);

bool peek_bytes(struct peeker *peeker, uint64_t address, size_t size, void *out);
uint64_t peek(struct peeker *peeker, uint64_t address); // 0 if unreadable
