// What every hook does around the allocator that it stands in for.
#pragma once

#include "samples.h"

struct request {
	void *(*perform)(const struct request *request);
	size_t size;
	uint32_t type; // the VM's; 0 for malloc and its kin
	void *old;     // the block that is resized, or NULL
	union {
		void *extra; // for the VM's allocators
		size_t alignment;
	};
	uint64_t caller; // of malloc
};

#define ALLOCATOR_OF(type) ((type)&15)

// Counts the bytes. If this is false, the hook calls the allocator itself and checks for NULL.
static inline bool is_notable(size_t size)
{
	return __builtin_expect(runs_out(size) || size >= probe.session->order.min_bytes, 0);
}

void *perform_notable(const struct request *request);
void *note_failure(const struct request *request); // returns NULL
