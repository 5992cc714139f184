// A process whose heap is built by the test, in a node with a few atoms.
#pragma once

#include "term/object.h"

// cmocka needs these before it.
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define FAKE_HEAP ((bh_addr)1 << 32)

struct fake {
	struct bh_node node;
	struct bh_memory memory;
	struct bh_process process;
	bh_words heap;
	uint64_t seed;
};

void fake_init(struct fake *fake, unsigned release, uint64_t seed);
void fake_deinit(struct fake *fake);
uint64_t fake_random(struct fake *fake, uint64_t below);
bh_term fake_tuple(struct fake *fake, const bh_term *elements, size_t count);
bh_term fake_cons(struct fake *fake, bh_term head, bh_term tail);
void fake_seal(struct fake *fake); // after the last term
