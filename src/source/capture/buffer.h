// Room for a copy of a heap: in memory, or backed by a nameless file so that only the part in use
// counts as ours.
#pragma once

#include "base/error.h"
#include "os/memory.h"

struct bh_buffer {
	char *bytes;
	size_t size;
	bool is_file;
	int fd;
	// In memory: the part that can be used, which the budget counts.
	size_t open_start, open_end;
	size_t warm_bytes; // of a file: what may be resident
};

// With a folder, a large buffer is a file there.
struct bh_error *bh_buffer_init(struct bh_buffer *buffer, size_t size, const char *folder);
void bh_buffer_deinit(struct bh_buffer *buffer);
// Call before writing: a full disk is then an error, not a SIGBUS. So is a full budget, as
// BH_TOO_LARGE.
struct bh_error *bh_buffer_reserve(struct bh_buffer *buffer, size_t offset, size_t size);
// Copies a span of the target to a part that has been reserved.
bool bh_buffer_fill(struct bh_buffer *buffer, size_t offset, struct bh_memory *memory,
		    struct bh_span span);
void bh_buffer_warm(struct bh_buffer *buffer, size_t offset, size_t size); // takes the page faults
void bh_buffer_cool(struct bh_buffer *buffer, size_t offset, size_t size); // keeps the contents
