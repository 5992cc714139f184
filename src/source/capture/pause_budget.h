// How long the node's threads may be held, and how long they were. It is told the time.
#pragma once

#include "base/units.h"

enum bh_pause_kind {
	BH_STOP,   // the normal schedulers
	BH_PARK,   // the dirty CPU schedulers that are idle
	BH_FREEZE, // every thread
};

struct bh_pause_budget {
	uint64_t max_pause_ns; // for each stop
	uint64_t max_park_ns;  // for all parking together
	struct bh_held_time {
		uint64_t longest_ns, total_ns;
		uint64_t next_ns; // the earliest start of another
	} stops, parks;           // a freeze counts among the stops
};

// The longest that the next stop or parking may last, once it is due; 0 if there will be none.
uint64_t bh_pause_budget_left_ns(const struct bh_pause_budget *budget, enum bh_pause_kind kind);
bool bh_pause_budget_is_due(const struct bh_pause_budget *budget, enum bh_pause_kind kind,
			    uint64_t now_ns);
// For a hold that has just ended.
void bh_pause_budget_spend(struct bh_pause_budget *budget, enum bh_pause_kind kind,
			   uint64_t held_ns, uint64_t now_ns);
// When the node has had its rest from every hold so far.
uint64_t bh_pause_budget_rested_ns(const struct bh_pause_budget *budget);

// Of a hold that must be over within `limit_ns`: when the holder lets go unasked, and when we
// stop working. Letting go takes time too, and more when the machine is busy.
uint64_t bh_hold_time_ns(uint64_t limit_ns);
uint64_t bh_work_time_ns(uint64_t limit_ns);
