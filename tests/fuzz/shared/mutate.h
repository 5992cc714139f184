// Mutations that keep enough of a format's structure to get past its first checks.
#pragma once

#include "tests/unit/fake.h"

// The index of one of `count` words, which is seldom zero: most of a VM's memory is.
size_t pick_word(struct fake *dice, const void *words, size_t count);
// A wrong value for word `index`. It is often one of the others, which makes rings of pointers.
uint64_t wrong_word(struct fake *dice, const void *words, size_t count, size_t index);

// Custom mutators, for a JSON object on each line and for a snapshot's stream.
size_t mutate_lines(uint8_t *data, size_t size, size_t max_size, unsigned seed);
size_t mutate_stream(uint8_t *data, size_t size, size_t max_size, unsigned seed);
