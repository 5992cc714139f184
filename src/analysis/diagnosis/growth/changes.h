// The difference between two readings.
#pragma once

#include "analysis/node/ledger.h"

#define BH_LEAST_GROWTH (64 * BH_KIB) // that a finding can be about

static inline uint64_t bh_gain(int64_t growth)
{
	return growth > 0 ? (uint64_t)growth : 0;
}

static inline uint64_t bh_magnitude(int64_t growth)
{
	return growth == BH_NO_CHANGE ? 0 : (uint64_t)llabs(growth);
}

// A heap that only one of two readings could look into moves between `torn` and the lines of heaps
// without growing. Whether that may be a tenth of such a line's change.
static inline bool bh_is_torn_growth(int64_t of_line, int64_t of_torn)
{
	return bh_magnitude(of_line) && (of_line > 0) != (of_torn > 0) &&
	       bh_magnitude(of_torn) * 10 >= bh_magnitude(of_line);
}
