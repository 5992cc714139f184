#pragma once

#include "base/alloc.h"

// For many large elements: they are ordered by their keys, and each is then moved once.
struct bh_sort_key {
	uint64_t first, second; // ascending
};
int bh_compare_keys(struct bh_sort_key left, struct bh_sort_key right);
// Elements with equal keys keep their order.
void bh_sort_by_key(void *elements, size_t count, size_t stride,
		    struct bh_sort_key (*key_of)(const void *element));
#define BH_SORT_BY_KEY(vec, key_of) bh_sort_by_key((vec).at, (vec).count, sizeof(*(vec).at), key_of)

// Ascending. For millions of addresses it takes a fifth of the time that qsort does.
void bh_sort_words(uint64_t *words, size_t count);
// Words that differ only in the lowest so many bits may be left in any order.
void bh_sort_roughly(uint64_t *words, size_t count, unsigned ignored_bits);
