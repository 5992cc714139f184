// Reads for a walk that only moves upward, from header to header. Where headers lie close together
// it reads far ahead, and where they do not it reads little. It reads ahead into further pages
// only if they are known to be resident.
#pragma once

#include "os/residency.h"

#include <string.h>

struct bh_window {
	struct bh_memory *memory;
	const struct bh_residency *residency;
	char *bytes;
	struct bh_span span; // that `bytes` holds
	size_t reach;        // of the next read
};

void bh_window_init(struct bh_window *window, struct bh_memory *memory,
		    const struct bh_residency *residency);
void bh_window_deinit(struct bh_window *window);
bool bh_window_move(struct bh_window *window, bh_addr address, size_t size);

// `size` is a few words at most. NULL if they are unreadable; the result lasts until the next call.
static inline const uint64_t *bh_window_at(struct bh_window *window, bh_addr address, size_t size)
{
	return bh_span_holds(window->span, address, size) || bh_window_move(window, address, size)
		       ? (const uint64_t *)(window->bytes + (address - window->span.start))
		       : NULL;
}
