#include "base/sort.h"

#include "base/budget.h"
#include "base/vec.h"

#include <string.h>

#define FEW_WORDS 1024
#define CACHE_LINE 64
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

struct keyed {
	struct bh_sort_key key;
	size_t index;
};

static int compare_keys(const void *a, const void *b)
{
	const struct bh_sort_key *left = a;
	const struct bh_sort_key *right = b;
	return left->first != right->first ? bh_order(left->first, right->first)
					   : bh_order(left->second, right->second);
}

void bh_sort_by_key(void *elements, size_t count, size_t stride,
		    struct bh_sort_key (*key_of)(const void *element))
{
	char *bytes = elements;
	BH_AUTO_FREE struct keyed *order = bh_resize(NULL, count, sizeof(*order));
	BH_AUTO_FREE char *displaced = bh_alloc(stride, 1);
	for (size_t i = 0; i < count; i++)
		order[i] = (struct keyed){.key = key_of(bytes + i * stride), .index = i};
	qsort(order, count, sizeof(*order), compare_keys);
	for (size_t start = 0; start < count; start++) {
		if (order[start].index == start)
			continue;
		memcpy(displaced, bytes + start * stride, stride);
		for (size_t to = start, from = 0; (from = order[to].index) != to; to = from) {
			const char *next = bytes + order[from].index * stride;
			for (size_t at = 0; at < stride; at += CACHE_LINE)
				__builtin_prefetch(next + at);
			memcpy(bytes + to * stride,
			       from == start ? displaced : bytes + from * stride, stride);
			order[to].index = to;
		}
	}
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
