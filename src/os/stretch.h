// A memory that answers from one copied span, so that many small reads there cost one system call.
// Any other read goes to the memory behind it.
#pragma once

#include "os/memory.h"

#define BH_LONGEST_STRETCH (64 * BH_KIB)

struct bh_stretch {
	struct bh_memory memory;
	struct bh_memory *behind;
	struct bh_span span;
	char bytes[BH_LONGEST_STRETCH];
};

// Copies the span now. If it is too long or unreadable, nothing is copied.
void bh_stretch_init(struct bh_stretch *stretch, struct bh_memory *behind, struct bh_span span);
