#include "base/sort.h"

#include "base/budget.h"
#include "base/vec.h"

#include <string.h>

#define FEW_WORDS 1024
#define FEW_ELEMENTS 16
#define LARGEST_INSERTED 64 // bytes
#define CACHE_LINE 64
#define DIGIT_BITS 11
#define DIGITS ((size_t)1 << DIGIT_BITS)

struct layout {
	size_t words, key; // of an element, and which of them
	unsigned ignored_bits;
};

// By radix on one word of each element, passing over the bits in which all agree. Equal elements
// keep their order. Returns the array that has the result, which is either of the two.
static inline __attribute__((always_inline)) uint64_t *
sort_by_word(uint64_t *from, uint64_t *to, size_t count, struct layout layout)
{
	uint64_t differing = 0;
	for (size_t i = 1; i < count; i++)
		differing |= from[i * layout.words + layout.key] ^ from[layout.key];
	differing = differing >> layout.ignored_bits << layout.ignored_bits;
	while (differing) {
		int shift = __builtin_ctzll(differing);
		differing &= ~((DIGITS - 1) << shift);
		size_t starts[DIGITS + 1] = {0};
		const uint64_t *end = from + count * layout.words;
		for (const uint64_t *at = from; at < end; at += layout.words)
			starts[(at[layout.key] >> shift) % DIGITS + 1]++;
		for (size_t digit = 1; digit < DIGITS; digit++)
			starts[digit] += starts[digit - 1];
		for (const uint64_t *at = from; at < end; at += layout.words)
			memcpy(to + starts[(at[layout.key] >> shift) % DIGITS]++ * layout.words, at,
			       layout.words * sizeof(*at));
		uint64_t *sorted = to;
		to = from;
		from = sorted;
	}
	return from;
}

// A radix sort takes a second array, and qsort can do without one.
void bh_sort_roughly(uint64_t *words, size_t count, unsigned ignored_bits)
{
	if (count < FEW_WORDS || !bh_budget_fits(count * sizeof(*words))) {
		if (count > 1)
			qsort(words, count, sizeof(*words), bh_compare_words);
		return;
	}
	BH_AUTO_FREE uint64_t *spare = bh_resize(NULL, count, sizeof(*words));
	if (sort_by_word(words, spare, count,
			 (struct layout){.words = 1, .ignored_bits = ignored_bits}) == spare)
		memcpy(words, spare, count * sizeof(*words));
}

void bh_sort_words(uint64_t *words, size_t count)
{
	bh_sort_roughly(words, count, 0);
}

struct keyed {
	struct bh_sort_key key;
	uint64_t index;
};

int bh_compare_keys(struct bh_sort_key left, struct bh_sort_key right)
{
	return left.first != right.first ? bh_order(left.first, right.first)
					 : bh_order(left.second, right.second);
}

static int compare_keyed(const void *a, const void *b)
{
	const struct keyed *left = a;
	const struct keyed *right = b;
	int order = bh_compare_keys(left->key, right->key);
	return order ? order : bh_order(left->index, right->index);
}

static void sort_keyed(struct keyed *order, size_t count)
{
	if (count < FEW_WORDS || !bh_budget_fits(count * sizeof(*order))) {
		qsort(order, count, sizeof(*order), compare_keyed);
		return;
	}
	BH_AUTO_FREE uint64_t *spare = bh_resize(NULL, count, sizeof(*order));
	uint64_t *own = (void *)order;
	uint64_t *sorted = own;
	for (size_t key = 2; key--;)
		sorted = sort_by_word(
			sorted, sorted == own ? spare : own, count,
			(struct layout){.words = sizeof(*order) / sizeof(*own), .key = key});
	if (sorted != own)
		memcpy(order, sorted, count * sizeof(*order));
}

static void insert_each(char *bytes, size_t count, size_t stride,
			struct bh_sort_key (*key_of)(const void *element))
{
	char moved[LARGEST_INSERTED];
	for (size_t i = 1; i < count; i++) {
		struct bh_sort_key key = key_of(bytes + i * stride);
		size_t to = i;
		while (to && bh_compare_keys(key, key_of(bytes + (to - 1) * stride)) < 0)
			to--;
		memcpy(moved, bytes + i * stride, stride);
		memmove(bytes + (to + 1) * stride, bytes + to * stride, (i - to) * stride);
		memcpy(bytes + to * stride, moved, stride);
	}
}

void bh_sort_by_key(void *elements, size_t count, size_t stride,
		    struct bh_sort_key (*key_of)(const void *element))
{
	char *bytes = elements;
	if (count <= FEW_ELEMENTS && stride <= LARGEST_INSERTED) {
		insert_each(bytes, count, stride, key_of);
		return;
	}
	BH_AUTO_FREE struct keyed *order = bh_resize(NULL, count, sizeof(*order));
	BH_AUTO_FREE char *displaced = bh_alloc(stride, 1);
	for (size_t i = 0; i < count; i++)
		order[i] = (struct keyed){.key = key_of(bytes + i * stride), .index = i};
	sort_keyed(order, count);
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
