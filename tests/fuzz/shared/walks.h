// Heaps that make no sense, and every walk over one.
#pragma once

#include "tests/unit/fake.h"

// Likely to mean something in a heap of `heap_words` at FAKE_HEAP.
uint64_t random_word(struct fake *fake, size_t heap_words);
// The graph, printing and export. Returns whether the terms could be written out.
bool use_every_walk(struct bh_process *process);
