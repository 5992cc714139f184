#include "pace/ration.h"

// Of a busy node's processor time, or of a quota that others use up, we take this much. The node
// also loses its caches, and is to keep nine tenths of its throughput.
#define OUR_SHARE 0.06
// We are looked at once in a timer tick, which may be 10 ms.
#define LEAST_RESERVE (10 * BH_MS)
#define REMEMBERED_PERIODS 3

static uint64_t reserve_ns(const struct bh_quota_ration *ration)
{
	return bh_min(bh_max(ration->quota_ns / 5, LEAST_RESERVE), ration->quota_ns / 2);
}

uint64_t bh_quota_usable_ns(const struct bh_quota_ration *ration)
{
	return ration->quota_ns - reserve_ns(ration);
}

static uint64_t used_ns(const struct bh_quota_reading *from, const struct bh_quota_reading *to)
{
	return bh_max(bh_less(to->group_ns, from->group_ns), bh_less(to->ours_ns, from->ours_ns));
}

void bh_quota_note(struct bh_quota_ration *ration, struct bh_quota_reading reading)
{
	const struct bh_quota_reading *last = &ration->last;
	double period = (double)ration->period_ns;
	if (!last->now_ns) {
		// Until more is known, the others are taken to use half.
		ration->last = ration->base = reading;
		ration->others_ns = (double)ration->quota_ns / 2;
		ration->span_ns = period;
		return;
	}
	// The kernel counts no periods while a group uses nothing.
	if (reading.period_count != last->period_count ||
	    last->now_ns > ration->base.now_ns + 2 * ration->period_ns) {
		ration->base = *last;
		ration->has_base = true;
	}
	double elapsed = (double)(reading.now_ns - last->now_ns);
	uint64_t ours = bh_less(reading.ours_ns, last->ours_ns);
	double kept = 1 / (1 + elapsed / period / REMEMBERED_PERIODS);
	ration->others_ns = (ration->others_ns + (double)(used_ns(last, &reading) - ours)) * kept;
	ration->span_ns = (ration->span_ns + elapsed) * kept;
	// The others go on after we have stopped for the period, so half of the reserve is theirs.
	uint64_t usable_ns = ration->quota_ns - reserve_ns(ration) / 2;
	double spare = (double)usable_ns / period - ration->others_ns / ration->span_ns;
	double least = OUR_SHARE * (double)ration->quota_ns / period;
	ration->debt_ns = bh_less(ration->debt_ns + ours,
				  (uint64_t)(elapsed * (spare > least ? spare : least)));
	ration->last = reading;
}

uint64_t bh_quota_room_ns(const struct bh_quota_ration *ration)
{
	return bh_less(bh_quota_usable_ns(ration), used_ns(&ration->base, &ration->last));
}

bool bh_quota_is_nearly_spent(const struct bh_quota_ration *ration)
{
	return used_ns(&ration->base, &ration->last) > ration->quota_ns - reserve_ns(ration) / 2;
}

// What the node would have run besides, had we not. That is no more than it waited, and nothing if
// a core was idle. What we give up goes to all who compete, in proportion to what they get.
static uint64_t estimate_loss(const struct bh_contention_ration *ration,
			      struct bh_contention_reading step)
{
	uint64_t elsewhere = bh_less(ration->machine_cores, ration->our_cores) * step.now_ns;
	if (bh_less(step.idle_ns, elsewhere) >= step.now_ns)
		return 0;
	uint64_t others =
		bh_max(bh_less(ration->our_cores * step.now_ns, step.ours_ns), step.run_ns);
	double share = others ? (double)step.run_ns / (double)others : 0;
	// A thread that mostly sleeps is delayed by us, but gets as much done.
	uint64_t lost = bh_min(step.wait_ns, ration->our_cores * step.run_ns);
	return bh_min(lost, (uint64_t)(share * (double)step.ours_ns));
}

void bh_contention_note(struct bh_contention_ration *ration, struct bh_contention_reading reading)
{
	struct bh_contention_reading last = ration->last;
	ration->last = reading;
	if (!last.now_ns)
		return;
	struct bh_contention_reading step = {
		.now_ns = reading.now_ns - last.now_ns,
		.ours_ns = bh_less(reading.ours_ns, last.ours_ns),
		.run_ns = bh_less(reading.run_ns, last.run_ns),
		.wait_ns = bh_less(reading.wait_ns, last.wait_ns),
		.idle_ns = bh_less(reading.idle_ns, last.idle_ns),
	};
	uint64_t given = (uint64_t)(OUR_SHARE * (double)bh_max(step.run_ns, step.now_ns));
	// Resting repays nothing to a node that has run out of work.
	bool is_idle = step.run_ns + step.wait_ns < step.now_ns / 4;
	ration->debt_ns =
		is_idle ? 0 : bh_less(ration->debt_ns + estimate_loss(ration, step), given);
}
