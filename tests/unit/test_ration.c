// Our share of the processors, on a simulated machine that is looked at once in a timer tick.
#include "fake.h"
#include "pace/ration.h"

#define TICK (4 * BH_MS)
#define PERIOD (100 * BH_MS)
#define RUN (20 * BH_SECOND)

struct outcome {
	uint64_t ours_ns, node_ns;
	uint64_t fullest_period_ns; // of those in which we ran
};

// We want a whole core, and the node wants `node_percent` of one.
static struct outcome run_under_quota(uint64_t quota_ns, uint64_t node_percent)
{
	struct bh_quota_ration ration = {.quota_ns = quota_ns, .period_ns = PERIOD};
	struct outcome outcome = {0};
	uint64_t used = 0;
	for (uint64_t now = PERIOD; now < PERIOD + RUN; now += TICK) {
		used = now % PERIOD ? used : 0;
		bh_quota_note(&ration, (struct bh_quota_reading){
					       .now_ns = now,
					       .period_count = now / PERIOD,
					       .group_ns = outcome.ours_ns + outcome.node_ns,
					       .ours_ns = outcome.ours_ns,
				       });
		uint64_t ours = bh_quota_room_ns(&ration) && !ration.debt_ns ? TICK : 0;
		uint64_t node = bh_min(TICK * node_percent / 100, bh_less(quota_ns, used + ours));
		outcome.ours_ns += ours;
		outcome.node_ns += node;
		used += ours + node;
		if (ours)
			outcome.fullest_period_ns = bh_max(outcome.fullest_period_ns, used);
	}
	return outcome;
}

static void we_never_use_up_a_quota(void **state)
{
	(void)state;
	for (uint64_t quota = 20 * BH_MS; quota < PERIOD; quota += 5 * BH_MS) {
		struct outcome outcome = run_under_quota(quota, 1);
		assert_in_range(outcome.fullest_period_ns, 1, quota - 1);
		assert_int_equal(outcome.node_ns, RUN / 100);
		assert_in_range(outcome.ours_ns, quota * (RUN / PERIOD) / 3, RUN);
	}
}

static void we_leave_the_node_what_it_uses_of_a_quota(void **state)
{
	(void)state;
	struct outcome outcome = run_under_quota(50 * BH_MS, 25);
	assert_in_range(outcome.node_ns, RUN / 4 * 99 / 100, RUN / 4);
	assert_in_range(outcome.ours_ns, RUN / 6, RUN / 4);
}

static void we_still_advance_in_a_quota_that_the_node_fills(void **state)
{
	(void)state;
	struct outcome outcome = run_under_quota(25 * BH_MS, 100);
	assert_in_range(outcome.ours_ns, RUN / 4 / 25, RUN / 4 / 10);
	assert_in_range(outcome.node_ns, RUN / 4 * 9 / 10, RUN / 4);
}

// Two cores, which all who want one share evenly. We have one thread.
static struct outcome run_beside(uint64_t busy_schedulers, uint64_t strangers)
{
	struct bh_contention_ration ration = {.our_cores = 2, .machine_cores = 2};
	struct bh_contention_reading reading = {.now_ns = PERIOD};
	for (; reading.now_ns < PERIOD + RUN; reading.now_ns += TICK) {
		bh_contention_note(&ration, reading);
		uint64_t wanting = busy_schedulers + strangers + !ration.debt_ns;
		uint64_t each = 2 * TICK / bh_max(wanting, 2);
		reading.ours_ns += ration.debt_ns ? 0 : each;
		reading.run_ns += busy_schedulers * each;
		reading.wait_ns += busy_schedulers * (TICK - each);
		reading.idle_ns += bh_less(2, wanting) * TICK;
	}
	return (struct outcome){.ours_ns = reading.ours_ns, .node_ns = reading.run_ns};
}

static void a_node_that_fills_the_cores_keeps_nine_tenths(void **state)
{
	(void)state;
	for (uint64_t schedulers = 2; schedulers <= 8; schedulers++) {
		struct outcome outcome = run_beside(schedulers, 0);
		assert_in_range(outcome.node_ns, 2 * RUN * 93 / 100, 2 * RUN);
		assert_in_range(outcome.ours_ns, 2 * RUN * 4 / 100, 2 * RUN);
	}
}

static void we_do_not_slow_down_for_nothing(void **state)
{
	(void)state;
	assert_int_equal(run_beside(0, 0).ours_ns, RUN);
	assert_int_equal(run_beside(1, 0).ours_ns, RUN);     // a core is to spare
	assert_int_equal(run_beside(0, 3).ours_ns, RUN / 2); // it is not the node that is busy
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(we_never_use_up_a_quota),
		cmocka_unit_test(we_leave_the_node_what_it_uses_of_a_quota),
		cmocka_unit_test(we_still_advance_in_a_quota_that_the_node_fills),
		cmocka_unit_test(a_node_that_fills_the_cores_keeps_nine_tenths),
		cmocka_unit_test(we_do_not_slow_down_for_nothing),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
