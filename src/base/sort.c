#include "base/sort.h"

#include "base/budget.h"
#include "base/vec.h"

#include <string.h>

#define FEW_WORDS 1024
#define DIGIT_BITS 11
#define DIGITS ((size_t)1 << DIGIT_BITS)

// By radix, passing over the bits in which all agree. That takes a second array, and qsort can do
// without one.
void bh_sort_words(uint64_t *words, size_t count)
{
	if (count < FEW_WORDS || !bh_budget_fits(count * sizeof(*words))) {
		if (count > 1)
			qsort(words, count, sizeof(*words), bh_compare_words);
		return;
	}
	uint64_t differing = 0;
	for (size_t i = 1; i < count; i++)
		differing |= words[i] ^ words[0];
	BH_AUTO_FREE uint64_t *spare = bh_resize(NULL, count, sizeof(*words));
	uint64_t *from = words;
	uint64_t *to = spare;
	while (differing) {
		int shift = __builtin_ctzll(differing);
		differing &= ~((DIGITS - 1) << shift);
		size_t starts[DIGITS + 1] = {0};
		for (size_t i = 0; i < count; i++)
			starts[(from[i] >> shift) % DIGITS + 1]++;
		for (size_t digit = 1; digit < DIGITS; digit++)
			starts[digit] += starts[digit - 1];
		for (size_t i = 0; i < count; i++)
			to[starts[(from[i] >> shift) % DIGITS]++] = from[i];
		uint64_t *sorted = to;
		to = from;
		from = sorted;
	}
	if (from != words)
		memcpy(words, from, count * sizeof(*words));
}

static int compare_down(const void *a, const void *b, void *offset)
{
	return bh_compare_words((const char *)b + *(size_t *)offset,
				(const char *)a + *(size_t *)offset);
}

void bh_sort_down(void *elements, size_t count, size_t stride, size_t offset)
{
	if (count > 1)
		qsort_r(elements, count, stride, compare_down, &offset);
}
