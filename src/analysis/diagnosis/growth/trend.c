#include "analysis/diagnosis/growth/trend.h"

#include "base/units.h"

#define LEAST_SAMPLES 5
#define FLOORS 5
#define FEW_FLOORS 3
#define NOISE_RATIO 3  // a rise has to be this many times what chance could give
#define STEADY_SHARE 4 // of the mean step between two floors, which each step has to reach
#define LEAST_TEETH 3
#define LEVEL_SHARE 20 // of its size, within which a subject is level

struct swings {
	uint64_t fall_count;
	uint64_t deepest_fall; // from any earlier peak
	uint64_t longest_step; // upwards
};

static struct swings measure(const bh_points *points, struct bh_trend *trend)
{
	struct swings swings = {0};
	trend->first = trend->lowest = trend->highest = points->at->value;
	trend->last = BH_LAST(*points).value;
	for (size_t i = 1; i < points->count; i++) {
		uint64_t value = points->at[i].value;
		trend->lowest = bh_min(trend->lowest, value);
		trend->highest = bh_max(trend->highest, value);
		swings.fall_count += value < points->at[i - 1].value;
		swings.deepest_fall = bh_max(swings.deepest_fall, trend->highest - value);
		swings.longest_step =
			bh_max(swings.longest_step, bh_less(value, points->at[i - 1].value));
	}
	return swings;
}

// The lowest point of each of `count` stretches. A series that never falls is its own floor, and
// there the stretches' ends are taken, so that all of it counts.
static void find_floors(const bh_points *points, bool ever_falls, struct bh_point *floors,
			size_t count)
{
	for (size_t k = 0; k < count; k++) {
		floors[k] = points->at[(points->count - 1) * k / (count - 1)];
		size_t start = points->count * k / count;
		for (size_t i = start; ever_falls && i < points->count * (k + 1) / count; i++) {
			if (i == start || points->at[i].value < floors[k].value)
				floors[k] = points->at[i];
		}
	}
}

static bool is_steady(const struct bh_point *floors, size_t count)
{
	uint64_t rise = bh_less(floors[count - 1].value, floors[0].value);
	for (size_t k = 1; k < count; k++) {
		uint64_t step = bh_less(floors[k].value, floors[k - 1].value);
		if (!step || step * STEADY_SHARE * (count - 1) < rise)
			return false;
	}
	return true;
}

// A sample can miss the bottom of a tooth by as much as one step, and the same error can creep in
// one direction. Noise, which falls about as often as it rises, has no such teeth.
static bool stands_out(uint64_t rise, const struct swings *swings, size_t count)
{
	bool has_teeth = swings->fall_count >= LEAST_TEETH && swings->fall_count * 4 <= count;
	return rise >= NOISE_RATIO * swings->deepest_fall ||
	       (has_teeth && rise > NOISE_RATIO * swings->longest_step);
}

struct bh_trend bh_trend_of(const bh_points *points)
{
	struct bh_trend trend = {.course = BH_UNSURE, .sample_count = points->count};
	if (!points->count)
		return trend;
	struct swings swings = measure(points, &trend);
	uint64_t range = trend.highest - trend.lowest;
	if (points->count < LEAST_SAMPLES)
		return trend;
	struct bh_point floors[FLOORS];
	size_t count =
		!swings.fall_count || points->count < 2 * (size_t)FLOORS ? FEW_FLOORS : FLOORS;
	find_floors(points, swings.fall_count, floors, count);
	struct bh_point first = floors[0];
	struct bh_point last = floors[count - 1];
	uint64_t rise = bh_less(last.value, first.value);
	if (is_steady(floors, count) && stands_out(rise, &swings, points->count)) {
		trend.course = BH_RISES;
		trend.per_second = (double)rise * BH_SECOND / (double)bh_max(last.ns - first.ns, 1);
	} else if (rise > swings.deepest_fall) {
		trend.course = BH_UNSURE;
	} else if (range * LEVEL_SHARE <= trend.highest) {
		trend.course = BH_LEVEL;
	} else {
		trend.course = swings.longest_step * LEVEL_SHARE <= range ? BH_SHRINKS : BH_CYCLES;
	}
	return trend;
}
