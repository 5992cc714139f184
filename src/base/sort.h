#pragma once

#include "base/alloc.h"

// Ascending. For millions of addresses it takes a fifth of the time that qsort does.
void bh_sort_words(uint64_t *words, size_t count);
