// The recorder's triggers, on histories that would take a real node hours.
#include "fake.h"
#include "watch/alarm.h"

#define TICK (100 * BH_MS)
#define MINUTE ((uint64_t)600) // ticks
#define PID 0x13
#define OTHER_PID 0x23

// A node with one process that matters, and a limit.
struct input {
	struct bh_alarm alarm;
	uint64_t now_ns;
	uint64_t rss_bytes, limit_bytes;
	bh_term pid;
	uint64_t heap_bytes, first_heap_bytes;
	uint64_t counts[BH_CAUSES], update_count;
	uint64_t tick_ns; // 0 for TICK
};

static struct input calm_node(uint64_t rss_bytes)
{
	return (struct input){
		{{BH_UNKNOWN, BH_UNKNOWN, BH_UNKNOWN, BH_UNKNOWN, BH_UNKNOWN, 300 * BH_SECOND}},
		BH_SECOND,
		rss_bytes,
		1024 * BH_GIB,
		PID};
}

static void pass(struct input *input, uint64_t ticks, int64_t rss_step, uint64_t heap_step)
{
	for (; ticks; ticks--) {
		input->now_ns += input->tick_ns ? input->tick_ns : TICK;
		input->rss_bytes += (uint64_t)rss_step;
		input->heap_bytes += heap_step;
		struct bh_sampled_process process = {input->pid, .heap_bytes = input->heap_bytes};
		uint64_t growth = input->heap_bytes - input->first_heap_bytes;
		struct bh_survey survey = {{.rss_bytes = input->rss_bytes,
					    .room_bytes = input->limit_bytes - input->rss_bytes,
					    .processes = {&process, 1}},
					   {&growth, 1}};
		struct bh_trigger trigger;
		bh_alarm_poll(&input->alarm, (struct bh_poll){input->now_ns, input->rss_bytes});
		if (bh_alarm_judge(&input->alarm, &survey, &trigger))
			++*(trigger.is_update ? &input->update_count
					      : &input->counts[trigger.cause]);
	}
}

static void conclude(struct input *input, const uint64_t counts[BH_CAUSES])
{
	for (size_t i = 0; i < BH_CAUSES; i++)
		assert_int_equal(input->counts[i], counts[i]);
	bh_alarm_deinit(&input->alarm);
}

static void a_sawtooth_triggers_once(void **state)
{
	(void)state;
	struct input input = calm_node(200 * BH_MIB);
	for (int teeth = 0; teeth < 30; teeth++) {
		pass(&input, 20, 5 * BH_MIB, 0);
		pass(&input, 1, -100 * (int64_t)BH_MIB, 0);
		pass(&input, MINUTE / 2, 0, 0);
	}
	pass(&input, 20, 5 * BH_MIB, 0);
	assert_false(input.alarm.is_rising);
	assert_true(input.alarm.polls.count < 12 * MINUTE);
	conclude(&input, (uint64_t[BH_CAUSES]){[BH_GROWTH] = 1});
}

static void the_size_when_found_hides_no_spike(void **state)
{
	(void)state;
	for (int has_stayed = 0; has_stayed <= 1; has_stayed++) {
		struct input input = calm_node(650 * BH_MIB);
		pass(&input, 50, -(int64_t)BH_MIB, 0);
		pass(&input, has_stayed ? MINUTE : MINUTE / 6, 0, 0);
		pass(&input, 3, 8 * BH_MIB, 0);
		conclude(&input, (uint64_t[BH_CAUSES]){[BH_GROWTH] = (uint64_t)has_stayed});
	}
}

static void a_creep_triggers_at_each_doubling(void **state)
{
	(void)state;
	struct input input = calm_node(400 * BH_MIB);
	pass(&input, 20 * MINUTE, 128 * BH_KIB, 0); // to 1,900 MiB
	conclude(&input, (uint64_t[BH_CAUSES]){[BH_TOTAL_SIZE] = 2});
}

static void a_culprit_is_saved_again_as_it_doubles(void **state)
{
	(void)state;
	struct input input = calm_node(60 * BH_MIB);
	pass(&input, 20, 0, 0);
	pass(&input, 2, 8 * BH_MIB, 4 * BH_MIB);
	assert_int_equal(input.counts[BH_GROWTH], 1);
	assert_int_equal(input.alarm.foot.time_ns, input.now_ns - 2 * TICK);
	pass(&input, 28, 8 * BH_MIB, 4 * BH_MIB); // past 16, 32 and 64 MiB
	assert_int_equal(input.update_count, 3);
	conclude(&input, (uint64_t[BH_CAUSES]){[BH_GROWTH] = 1});
}

static void a_cool_down_hides_nothing_graver(void **state)
{
	(void)state;
	struct input input = calm_node(60 * BH_MIB);
	pass(&input, 3, 8 * BH_MIB, 4 * BH_MIB);
	pass(&input, MINUTE, 0, 0);
	input.pid = OTHER_PID;
	input.heap_bytes = 0;
	pass(&input, 5, 8 * BH_MIB, 4 * BH_MIB);
	assert_int_equal(input.counts[BH_GROWTH], 1);
	pass(&input, 1, 8 * BH_MIB, 4 * BH_MIB);
	assert_int_equal(input.alarm.culprit, OTHER_PID);
	conclude(&input, (uint64_t[BH_CAUSES]){[BH_GROWTH] = 2});
}

static void a_cool_down_does_not_hide_a_node_that_doubles(void **state)
{
	(void)state;
	struct input input = calm_node(60 * BH_MIB);
	pass(&input, 3, 8 * BH_MIB, 0); // it fires at 84 MiB
	pass(&input, MINUTE, 0, 0);
	pass(&input, 10, 8 * BH_MIB, 0);
	assert_int_equal(input.counts[BH_GROWTH], 1);
	pass(&input, 1, 8 * BH_MIB, 0);
	conclude(&input, (uint64_t[BH_CAUSES]){[BH_GROWTH] = 2});
}

static void the_limit_triggers_as_the_room_halves(void **state)
{
	(void)state;
	struct input input = calm_node(700 * BH_MIB);
	input.limit_bytes = 1000 * BH_MIB;
	pass(&input, 4 * 260, 256 * BH_KIB, 0); // past 80, 90 and 95%
	pass(&input, 10 * MINUTE, 0, 0);
	conclude(&input, (uint64_t[BH_CAUSES]){[BH_NEAR_LIMIT] = 3});
}

static void what_was_always_large_is_no_news(void **state)
{
	(void)state;
	for (int is_given = 0; is_given <= 1; is_given++) {
		struct input input = calm_node(BH_GIB);
		input.heap_bytes = input.first_heap_bytes = 800 * BH_MIB;
		input.alarm.thresholds.process_bytes = is_given ? 500 * BH_MIB : BH_UNKNOWN;
		pass(&input, 11 * MINUTE, 0, 0);
		conclude(&input, (uint64_t[BH_CAUSES]){[BH_PROCESS_SIZE] = (uint64_t)is_given});
	}
}

static void a_starting_node_may_grow(void **state)
{
	(void)state;
	struct input input = calm_node(30 * BH_MIB);
	input.alarm.settled_ns = 30 * BH_SECOND;
	pass(&input, 100, 8 * BH_MIB, 0);
	pass(&input, MINUTE, 0, 0);
	conclude(&input, (uint64_t[BH_CAUSES]){0});
}

static void a_rate_can_be_given_or_turned_off(void **state)
{
	(void)state;
	const uint64_t rates[][2] = {{9 * BH_MIB, 1}, {11 * BH_MIB, 0}, {0, 0}};
	for (size_t i = 0; i < BH_COUNT(rates); i++) {
		struct input input = calm_node(BH_GIB);
		input.alarm.thresholds.growth_bytes_per_second = rates[i][0];
		pass(&input, 100, BH_MIB, 0);
		conclude(&input, (uint64_t[BH_CAUSES]){[BH_GROWTH] = rates[i][1]});
	}
}

// 30 MiB an hour, on 400 MiB
static void a_rising_floor_triggers_at_each_eighth(void **state)
{
	(void)state;
	const uint64_t cases[][2] = {{BH_UNKNOWN, 2}, {100 * BH_MIB, 1}, {0, 0}};
	for (size_t i = 0; i < BH_COUNT(cases); i++) {
		struct input input = calm_node(400 * BH_MIB);
		input.alarm.thresholds.creep_bytes = cases[i][0];
		input.tick_ns = 10 * BH_SECOND;
		pass(&input, 1800, 30 * BH_MIB / 360, 0);
		conclude(&input, (uint64_t[BH_CAUSES]){[BH_CREEP] = cases[i][1]});
	}
}

static void a_spike_that_stays_is_no_creep(void **state)
{
	(void)state;
	struct input input = calm_node(400 * BH_MIB);
	input.alarm.thresholds.creep_bytes = BH_UNKNOWN;
	input.tick_ns = 2 * BH_SECOND;
	pass(&input, 1000, 0, 0);
	pass(&input, 1, 100 * BH_MIB, 0);
	pass(&input, 2000, 0, 0);
	conclude(&input, (uint64_t[BH_CAUSES]){[BH_GROWTH] = 1});
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sawtooth_triggers_once),
		cmocka_unit_test(the_size_when_found_hides_no_spike),
		cmocka_unit_test(a_creep_triggers_at_each_doubling),
		cmocka_unit_test(a_culprit_is_saved_again_as_it_doubles),
		cmocka_unit_test(a_cool_down_hides_nothing_graver),
		cmocka_unit_test(a_cool_down_does_not_hide_a_node_that_doubles),
		cmocka_unit_test(the_limit_triggers_as_the_room_halves),
		cmocka_unit_test(what_was_always_large_is_no_news),
		cmocka_unit_test(a_starting_node_may_grow),
		cmocka_unit_test(a_rate_can_be_given_or_turned_off),
		cmocka_unit_test(a_rising_floor_triggers_at_each_eighth),
		cmocka_unit_test(a_spike_that_stays_is_no_creep),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
