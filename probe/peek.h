// Reads that cannot fault. The kernel is asked to write the bytes into the channel, and answers
// with an error where a load would have ended the VM.
#pragma once

#include "probe.h"

struct peeker {
	int bench;
	struct extent held; // by the bench
};

bool peeker_init(struct peeker *peeker); // false if every bench is in use
void peeker_deinit(struct peeker *peeker);

bool peek_bytes(struct peeker *peeker, uint64_t address, size_t size, void *out);
uint64_t peek(struct peeker *peeker, uint64_t address); // 0 if unreadable

// All of the bytes, to a place in the channel; or false.
bool copy_to_channel(char *place, uint64_t address, size_t size);
