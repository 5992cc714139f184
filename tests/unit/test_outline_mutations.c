// A redacted snapshot whose checksums are right and whose contents are not.
#include "../fuzz/outline.c" // NOLINT(bugprone-suspicious-include)
#include "fake.h"
#include "snapshot/snapshot.h"

#include <fcntl.h>

static void mutate(const char *name, size_t rounds)
{
	BH_AUTO_FREE char *path = bh_format("../data/%s", name); // it is started in tests/system
	struct bh_snapshot snapshot;
	assert_null(bh_snapshot_init(&snapshot, open(path, O_RDONLY | O_CLOEXEC), BH_GIB));
	size_t size = snapshot.stream_bytes;
	BH_AUTO_FREE uint8_t *original = bh_alloc(size, 1);
	BH_AUTO_FREE uint8_t *altered = bh_alloc(size, 1);
	assert_null(bh_snapshot_read(&snapshot, &snapshot.cursors->cursor, 0, size, original));
	assert_true(try_stream(original, size));

	struct fake fake;
	size_t refused = 0;
	fake_init(&fake, 27, 1);
	for (size_t round = 0; round < rounds; round++) {
		memcpy(altered, original, size);
		for (uint64_t left = 1 + fake_random(&fake, 3); left; left--)
			altered[fake_random(&fake, size)] =
				(uint8_t)fake_random(&fake, round % 2 ? 32 : 256);
		refused += !try_stream(altered, size);
	}
	assert_in_range(refused, 1, rounds - 1);
	fake_deinit(&fake);
	bh_snapshot_deinit(&snapshot);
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
