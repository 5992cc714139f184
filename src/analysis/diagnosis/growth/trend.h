// What a series of samples shows. Growth is a rise of its floor, which a sawtooth does not have.
#pragma once

#include "base/vec.h"

enum bh_course {
	BH_UNWATCHED,
	BH_UNSURE, // there are too few samples, or it rose unevenly
	BH_LEVEL,
	BH_CYCLES,
	BH_SHRINKS,
	BH_RISES,
};

struct bh_point {
	uint64_t ns, value;
};
typedef BH_VEC(struct bh_point) bh_points;

struct bh_trend {
	enum bh_course course;
	double per_second; // of the floor, if it rises
	uint64_t first, last, lowest, highest;
	uint64_t sample_count;
};

struct bh_trend bh_trend_of(const bh_points *points); // by time
