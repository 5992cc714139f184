// The limits on holding a node, on a clock that the test moves.
#include "fake.h"
#include "source/capture/pause_budget.h"

#define START BH_SECOND
#define STEP (100 * BH_US)

static struct bh_pause_budget defaults(void)
{
	return (struct bh_pause_budget){.max_pause_ns = 100 * BH_MS, .max_park_ns = BH_SECOND};
}

// A caller that holds as soon as it may, each time for a random part of what it may. Returns the
// time at the end.
static uint64_t hold_greedily(struct bh_pause_budget *budget, enum bh_pause_kind kind,
			      uint64_t seed)
{
	struct fake dice;
	fake_init(&dice, 29, seed);
	uint64_t now = START;
	for (uint64_t held_before = 0; now < START + 60 * BH_SECOND; now += STEP) {
		if (!bh_pause_budget_is_due(budget, kind, now))
			continue;
		// Up to the start of any hold, the node has run nine tenths of the time.
		assert_in_range(held_before * 10, 0, now - START);
		uint64_t held = 1 + fake_random(&dice, bh_pause_budget_left_ns(budget, kind));
		held_before += held;
		now += held;
		bh_pause_budget_spend(budget, kind, held, now);
	}
	fake_deinit(&dice);
	return now;
}

static void stops_are_short_and_a_tenth_of_the_time(void **state)
{
	(void)state;
	for (uint64_t seed = 1; seed <= 10; seed++) {
		struct bh_pause_budget budget = defaults();
		uint64_t elapsed = hold_greedily(&budget, BH_STOP, seed) - START;
		assert_in_range(budget.stops.longest_ns, 90 * BH_MS, 100 * BH_MS);
		assert_in_range(budget.stops.total_ns, elapsed / 11, elapsed / 10 + 100 * BH_MS);
		assert_int_equal(budget.parks.total_ns, 0);
	}
}

static void parking_is_bounded_for_the_whole_run(void **state)
{
	(void)state;
	for (uint64_t seed = 1; seed <= 10; seed++) {
		struct bh_pause_budget budget = defaults();
		uint64_t now = hold_greedily(&budget, BH_PARK, seed);
		assert_in_range(budget.parks.total_ns, 950 * BH_MS, BH_SECOND);
		assert_false(bh_pause_budget_is_due(&budget, BH_PARK, now + 3600 * BH_SECOND));
		assert_true(bh_pause_budget_is_due(&budget, BH_STOP, now));
	}
}

static void an_overrun_lengthens_the_rest_and_ends_parking(void **state)
{
	(void)state;
	struct bh_pause_budget budget = defaults();
	bh_pause_budget_spend(&budget, BH_STOP, 300 * BH_MS, START);
	assert_false(bh_pause_budget_is_due(&budget, BH_STOP, START + 2700 * BH_MS - 1));
	assert_true(bh_pause_budget_is_due(&budget, BH_STOP, START + 2700 * BH_MS));
	bh_pause_budget_spend(&budget, BH_PARK, 2 * BH_SECOND, START);
	assert_int_equal(bh_pause_budget_left_ns(&budget, BH_PARK), 0);
	assert_int_equal(bh_pause_budget_rested_ns(&budget), START + 18 * BH_SECOND);
}

static void a_budget_of_zero_forbids_its_kind_alone(void **state)
{
	(void)state;
	const struct bh_pause_budget no_stops = {.max_park_ns = BH_SECOND};
	const struct bh_pause_budget no_parks = {.max_pause_ns = BH_MS};
	assert_false(bh_pause_budget_is_due(&no_stops, BH_STOP, START));
	assert_true(bh_pause_budget_is_due(&no_stops, BH_PARK, START));
	assert_false(bh_pause_budget_is_due(&no_parks, BH_PARK, START));
	assert_true(bh_pause_budget_is_due(&no_parks, BH_STOP, START));
}

static void work_ends_before_the_holder_lets_go_and_that_before_the_limit(void **state)
{
	(void)state;
	for (uint64_t limit = BH_MS; limit < 100 * BH_SECOND; limit *= 3) {
		assert_in_range(bh_hold_time_ns(limit), limit / 2, limit - 1);
		assert_in_range(bh_work_time_ns(limit), limit / 2, bh_hold_time_ns(limit) - 1);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stops_are_short_and_a_tenth_of_the_time),
		cmocka_unit_test(parking_is_bounded_for_the_whole_run),
		cmocka_unit_test(an_overrun_lengthens_the_rest_and_ends_parking),
		cmocka_unit_test(a_budget_of_zero_forbids_its_kind_alone),
		cmocka_unit_test(work_ends_before_the_holder_lets_go_and_that_before_the_limit),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
