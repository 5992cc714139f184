// What a series shows, on made-up signals that are sampled at an uneven beat, as --over does.
#include "analysis/diagnosis/growth/trend.h"
#include "base/units.h"
#include "fake.h"

#include <math.h>

#define SPAN_SECONDS 10
#define ROUNDS 40
#define SEEDS 500
#define BASE 1e6

// The sum of these parts, on top of BASE.
struct signal {
	double per_second;
	double noise;                // the width of its band
	double tooth, tooth_seconds; // the height and the period of a sawtooth, at a random phase
	double stride;               // the longest step of a random walk
	double step;                 // once, at a random time in the middle
};

static double chance(uint64_t *seed)
{
	*seed = bh_mix(*seed, 1);
	return (double)(*seed >> 11) / 0x1p53;
}

static struct bh_trend sample(struct signal signal, uint64_t seed)
{
	const uint64_t span_ns = SPAN_SECONDS * BH_SECOND;
	bh_points points = {0};
	double phase = chance(&seed);
	double step_at = SPAN_SECONDS * (0.1 + 0.8 * chance(&seed));
	double walk = 0;
	for (uint64_t ns = 0; ns <= span_ns;
	     ns += (uint64_t)((0.5 + chance(&seed)) * (double)span_ns / ROUNDS)) {
		double at = (double)ns / BH_SECOND;
		walk += signal.stride * (2 * chance(&seed) - 1);
		double value = BASE + signal.per_second * at + signal.noise * chance(&seed) + walk +
			       (at > step_at ? signal.step : 0);
		if (signal.tooth > 0)
			value += signal.tooth * fmod(at / signal.tooth_seconds + phase, 1);
		BH_PUSH(points, (struct bh_point){ns, (uint64_t)value});
	}
	struct bh_trend trend = bh_trend_of(&points);
	free(points.at);
	return trend;
}

// Of SEEDS series.
static unsigned percent_with(struct signal signal, enum bh_course course)
{
	unsigned count = 0;
	for (uint64_t seed = 1; seed <= SEEDS; seed++)
		count += sample(signal, seed).course == course;
	// Only all or none give 100 or 0.
	return count == SEEDS ? 100 : (unsigned)bh_min((count * 100 + SEEDS - 1) / SEEDS, 99U);
}

static void check_rise(struct signal signal, double tolerance)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		struct bh_trend trend = sample(signal, seed);
		assert_int_equal(trend.course, BH_RISES);
		assert_true(fabs(trend.per_second / signal.per_second - 1) < tolerance);
	}
}

static void a_steady_rise_counts_however_slow(void **state)
{
	(void)state;
	check_rise((struct signal){.per_second = 2}, 0.1);
	check_rise((struct signal){.per_second = 1e6}, 0.01);
}

static void a_rise_shows_under_noise(void **state)
{
	(void)state;
	check_rise((struct signal){.per_second = 1000, .noise = 1000}, 0.2);
}

static void a_rise_shows_under_a_sawtooth(void **state)
{
	(void)state;
	check_rise((struct signal){.per_second = 1000, .tooth = 1500, .tooth_seconds = 1.3}, 0.25);
	// Each tooth is nearly as high as the whole rise.
	struct signal tall = {.per_second = 1000, .tooth = 9000, .tooth_seconds = 1.9};
	assert_in_range(percent_with(tall, BH_RISES), 50, 100);
}

// One whose period is longer than the watch is a rise, for all that a series can tell.
static void a_sawtooth_does_not_rise(void **state)
{
	(void)state;
	for (unsigned tenths = 1; tenths <= 8 * SPAN_SECONDS; tenths++) {
		struct signal signal = {.tooth = 10 * BASE, .tooth_seconds = tenths / 10.0};
		assert_int_equal(percent_with(signal, BH_RISES), 0);
		if (tenths <= 4 * SPAN_SECONDS)
			assert_in_range(percent_with(signal, BH_CYCLES), 95, 100);
	}
}

static void noise_does_not_rise(void **state)
{
	(void)state;
	assert_int_equal(percent_with((struct signal){0}, BH_LEVEL), 100);
	assert_int_equal(percent_with((struct signal){.noise = BASE / 1000}, BH_LEVEL), 100);
	assert_int_equal(percent_with((struct signal){.noise = BASE}, BH_RISES), 0);
}

static void a_random_walk_rarely_rises(void **state)
{
	(void)state;
	assert_in_range(percent_with((struct signal){.stride = BASE / 100}, BH_RISES), 0, 5);
}

static void one_step_is_neither_a_rise_nor_a_bound(void **state)
{
	(void)state;
	assert_int_equal(percent_with((struct signal){.step = BASE}, BH_UNSURE), 100);
	assert_int_equal(percent_with((struct signal){.step = BASE, .noise = 1000}, BH_RISES), 0);
}

static void what_falls_shrinks(void **state)
{
	(void)state;
	struct signal signal = {.per_second = -BASE / 20};
	assert_int_equal(percent_with(signal, BH_SHRINKS), 100);
	signal.noise = BASE / 100;
	assert_int_equal(percent_with(signal, BH_SHRINKS), 100);
}

static void two_samples_show_nothing(void **state)
{
	(void)state;
	struct bh_point pair[] = {{0, 100}, {BH_SECOND, 900}};
	for (size_t count = 0; count <= BH_COUNT(pair); count++)
		assert_int_equal(bh_trend_of(&(bh_points){.at = pair, .count = count}).course,
				 BH_UNSURE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_steady_rise_counts_however_slow),
		cmocka_unit_test(a_rise_shows_under_noise),
		cmocka_unit_test(a_rise_shows_under_a_sawtooth),
		cmocka_unit_test(a_sawtooth_does_not_rise),
		cmocka_unit_test(noise_does_not_rise),
		cmocka_unit_test(a_random_walk_rarely_rises),
		cmocka_unit_test(one_step_is_neither_a_rise_nor_a_bound),
		cmocka_unit_test(what_falls_shrinks),
		cmocka_unit_test(two_samples_show_nothing),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
