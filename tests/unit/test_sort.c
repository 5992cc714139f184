// The sorts against qsort, on both sides of each size at which the method changes.
#include "base/sort.h"
#include "fake.h"

struct element {
	struct bh_sort_key key;
	uint64_t position;
};

static const size_t counts[] = {0, 1, 2, 16, 17, 1023, 1024, 5000};

static struct bh_sort_key key_of(const void *element)
{
	return ((const struct element *)element)->key;
}

static int compare(const void *a, const void *b)
{
	const struct element *left = a;
	const struct element *right = b;
	int order = bh_order(left->key.first, right->key.first);
	order = order ? order : bh_order(left->key.second, right->key.second);
	return order ? order : bh_order(left->position, right->position);
}

// Few values, so that there are ties, in bits that lie anywhere.
static uint64_t random_key(struct fake *fake, uint64_t mask)
{
	return bh_mix(1, fake_random(fake, 40)) & mask;
}

static void sorts_by_key_and_keeps_ties_in_order(void **state)
{
	(void)state;
	struct fake fake = {0};
	for (size_t round = 0; round < 10 * BH_COUNT(counts); round++) {
		size_t count = counts[round % BH_COUNT(counts)];
		uint64_t mask = fake_random(&fake, UINT64_MAX) >> fake_random(&fake, 64);
		BH_AUTO_FREE struct element *sorted = bh_alloc(count, sizeof(*sorted));
		BH_AUTO_FREE struct element *expected = bh_alloc(count, sizeof(*expected));
		for (size_t i = 0; i < count; i++) {
			sorted[i].key.first = random_key(&fake, mask);
			sorted[i].key.second = random_key(&fake, ~mask);
			sorted[i].position = i;
			expected[i] = sorted[i];
		}
		bh_sort_by_key(sorted, count, sizeof(*sorted), key_of);
		qsort(expected, count, sizeof(*expected), compare);
		assert_memory_equal(sorted, expected, count * sizeof(*sorted));
	}
}

static void sorts_by_the_upper_bits(void **state)
{
	(void)state;
	struct fake fake = {0};
	for (size_t round = 0; round < 10 * BH_COUNT(counts); round++) {
		size_t count = counts[round % BH_COUNT(counts)];
		unsigned ignored = (unsigned)fake_random(&fake, 20);
		BH_AUTO_FREE uint64_t *words = bh_alloc(count, sizeof(*words));
		uint64_t sum = 0;
		for (size_t i = 0; i < count; i++)
			sum += words[i] = fake_random(&fake, UINT64_MAX) >> round % 50;
		bh_sort_roughly(words, count, ignored);
		for (size_t i = 0; i < count; i++) {
			assert_true(!i || words[i - 1] >> ignored <= words[i] >> ignored);
			sum -= words[i];
		}
		assert_int_equal(sum, 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sorts_by_key_and_keeps_ties_in_order),
		cmocka_unit_test(sorts_by_the_upper_bits),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
