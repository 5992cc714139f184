#include "source/capture/pause_budget.h"

#define REST 9 // times as long as a hold: the threads run nine tenths of the time
#define LONGEST_RELEASE (20 * BH_MS)
// What remains of the budget is not used below this part of it, since it would be overrun.
#define SMALLEST_PARK 20

uint64_t bh_pause_budget_left_ns(const struct bh_pause_budget *budget, enum bh_pause_kind kind)
{
	if (kind != BH_PARK)
		return budget->max_pause_ns;
	uint64_t left = bh_less(budget->max_park_ns, budget->parks.total_ns);
	return left < budget->max_park_ns / SMALLEST_PARK ? 0 : left;
}

bool bh_pause_budget_is_due(const struct bh_pause_budget *budget, enum bh_pause_kind kind,
			    uint64_t now_ns)
{
	return bh_pause_budget_left_ns(budget, kind) &&
	       now_ns >= (kind == BH_PARK ? budget->parks : budget->stops).next_ns;
}

void bh_pause_budget_spend(struct bh_pause_budget *budget, enum bh_pause_kind kind,
			   uint64_t held_ns, uint64_t now_ns)
{
	struct bh_held_time *held = kind == BH_PARK ? &budget->parks : &budget->stops;
	held->longest_ns = bh_max(held->longest_ns, held_ns);
	held->total_ns += held_ns;
	if (kind != BH_FREEZE)
		held->next_ns = now_ns + held_ns * REST;
}

uint64_t bh_pause_budget_rested_ns(const struct bh_pause_budget *budget)
{
	return bh_max(budget->stops.next_ns, budget->parks.next_ns);
}

uint64_t bh_hold_time_ns(uint64_t limit_ns)
{
	return limit_ns - bh_min(limit_ns / 10, LONGEST_RELEASE);
}

uint64_t bh_work_time_ns(uint64_t limit_ns)
{
	uint64_t held = bh_hold_time_ns(limit_ns);
	return held - bh_min(held / 5, LONGEST_RELEASE);
}
