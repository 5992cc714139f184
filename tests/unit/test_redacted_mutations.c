// A redacted snapshot whose checksums are right and whose contents are not.
#include "fake.h"
#include "tests/fuzz/shared/stream.h"

static void mutate(const char *name, size_t rounds)
{
	BH_AUTO_FREE char *path = bh_format("../data/%s", name); // it is started in tests/system
	BH_AUTO_TEXT bh_text original = {0};
	assert_null(stream_load(path, &original));
	size_t size = original.count;
	BH_AUTO_FREE uint8_t *altered = bh_alloc(size, 1);
	assert_true(stream_try(BH_REDACTED_VERSION, original.at, size, STUDY_VERDICT));

	struct fake fake;
	size_t refused = 0;
	fake_init(&fake, 27, 1);
	for (size_t round = 0; round < rounds; round++) {
		memcpy(altered, original.at, size);
		for (uint64_t left = 1 + fake_random(&fake, 3); left; left--)
			altered[fake_random(&fake, size)] =
				(uint8_t)fake_random(&fake, round % 2 ? 32 : 256);
		refused += !stream_try(BH_REDACTED_VERSION, altered, size, STUDY_VERDICT);
	}
	assert_in_range(refused, 1, rounds - 1);
	fake_deinit(&fake);
}

static void one_process(void **state)
{
	(void)state;
	mutate("format-2-process.snap", 150);
}

static void whole_nodes(void **state)
{
	(void)state;
	mutate("format-2.snap", 20);
	mutate("format-2-dump.snap", 20);
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(one_process),
					   cmocka_unit_test(whole_nodes)};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
