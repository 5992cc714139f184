#include "analysis/rounds/tracks.h"
#include "fake.h"

static void a_store_that_was_not_read_is_not_taken_for_empty(void **state)
{
	(void)state;
	struct bh_tracks tracks = {.reading_count = 3};
	const struct bh_track ports = {.quantity = BH_OF_OPEN_PORTS,
				       .levels = {{.value = 0}, {.value = 400}, {.value = 600}}};
	tracks.is_unread[BH_OF_TIMERS] = true;
	assert_true(bh_track_leaks(&tracks, &ports, 200));
	tracks.is_unread[BH_OF_PORT] = true;
	assert_false(bh_track_leaks(&tracks, &ports, 200));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_store_that_was_not_read_is_not_taken_for_empty),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
