#include "source/capture/pauses.h"

#include "base/clock.h"
#include "erts/dumping.h"

#define QUOTA_POLL_INTERVAL BH_MS
#define TURN_POLL_INTERVAL BH_MS
#define LONGEST_QUOTA_WAIT (10 * BH_SECOND) // a period is a second at most

void bh_pauses_deinit(struct bh_pauses *pauses)
{
	bh_hold_deinit(&pauses->stop.hold);
	bh_hold_deinit(&pauses->park.hold);
	bh_sharing_deinit(&pauses->sharing);
	free(pauses->stop.threads.at);
	free(pauses->park.threads.at);
	bh_error_destroy(pauses->refusal);
}

static struct bh_pause *pause_of(struct bh_pauses *pauses, enum bh_pause_kind kind)
{
	return kind == BH_PARK ? &pauses->park : &pauses->stop;
}

uint64_t bh_longest_stop_ns(const struct bh_pauses *pauses)
{
	return bh_min(bh_pause_budget_left_ns(&pauses->budget, BH_STOP), bh_pace_longest_run_ns());
}

bool bh_pause_is_due(struct bh_pauses *pauses, enum bh_pause_kind kind)
{
	return bh_pause_budget_is_due(&pauses->budget, kind, bh_now_ns()) && bh_pace_has_room() &&
	       bh_sharing_allows(&pauses->sharing, kind);
}

void bh_pause_awake(const struct bh_pauses *pauses, bool schedulers, bool dirty, bh_ids *threads)
{
	const struct bh_pause *stop = &pauses->stop;
	threads->count = 0;
	for (uint32_t i = 0; i < stop->threads.count; i++) {
		enum bh_thread_role role = bh_thread_role(stop->threads.at[i].name);
		enum bh_thread_state state = bh_hold_state(&stop->hold, i);
		if (bh_thread_stands(state) && state != BH_THREAD_ASLEEP &&
		    (role == BH_SCHEDULER ? schedulers : role == BH_DIRTY_CPU_SCHEDULER && dirty))
			BH_PUSH(*threads, i);
	}
}

// A VM starts all of its schedulers at boot, so they are listed once.
static void choose_threads(struct bh_pause *pause, enum bh_pause_kind kind)
{
	if (pause->threads.count && pause->kind == kind && kind != BH_FREEZE)
		return;
	pause->threads.count = 0;
	if (kind == BH_FREEZE)
		bh_procfs_threads(pause->hold.target, &pause->threads);
	else
		bh_scheduler_threads(pause->hold.target,
				     kind == BH_STOP ? BH_SCHEDULER : BH_DIRTY_CPU_SCHEDULER,
				     &pause->threads);
}

// It stays closed if another beamheap has just taken its turn.
static struct bh_error *open_pause(struct bh_pauses *pauses, enum bh_pause_kind kind,
				   uint64_t limit_ns)
{
	BH_TRY(bh_dumping_check(pauses->target));
	struct bh_pause *pause = pause_of(pauses, kind);
	pause->hold.target = pauses->target;
	choose_threads(pause, kind);
	pause->kind = kind;
	pause->limit_ns = limit_ns;
	if (!bh_sharing_take_turn(&pauses->sharing, kind))
		return NULL;
	bool is_first = !pauses->stop.is_open && !pauses->park.is_open;
	struct bh_error *error =
		bh_hold_begin(&pause->hold, &pause->threads, bh_hold_time_ns(limit_ns));
	if (error && is_first)
		bh_sharing_end_turn(&pauses->sharing);
	BH_TRY(error);
	if (is_first)
		pauses->pace = bh_pace_set(BH_PACE_HOLDING);
	pause->is_open = true;
	return NULL;
}

// All that is idle can still be read.
static void forbid_holds(struct bh_pauses *pauses, struct bh_error *refusal)
{
	bh_error_destroy(pauses->refusal);
	pauses->refusal = refusal;
	pauses->budget.max_pause_ns = pauses->budget.max_park_ns = 0;
}

void bh_stop_begin(struct bh_pauses *pauses)
{
	struct bh_error *error =
		open_pause(pauses, BH_STOP, bh_pause_budget_left_ns(&pauses->budget, BH_STOP));
	if (error)
		forbid_holds(pauses, error);
	else
		bh_hold_stop(&pauses->stop.hold, NULL);
}

void bh_pause_open_park(struct bh_pauses *pauses)
{
	struct bh_error *error =
		open_pause(pauses, BH_PARK, bh_pause_budget_left_ns(&pauses->budget, BH_PARK));
	if (error)
		forbid_holds(pauses, error);
}

static struct bh_error *await_quota(void)
{
	for (uint64_t start_ns = bh_now_ns(); !bh_pace_has_room(); bh_sleep(QUOTA_POLL_INTERVAL)) {
		if (bh_now_ns() > start_ns + LONGEST_QUOTA_WAIT)
			return bh_error_hint(
				bh_error_create(BH_FAILED,
						"cannot freeze the node: our CPU quota is used up "
						"as soon as each period begins"),
				"Run beamheap outside that cgroup, as from the host.");
	}
	return NULL;
}

struct bh_error *bh_freeze_begin(struct bh_pauses *pauses, uint64_t limit_ns)
{
	for (;; bh_sleep(TURN_POLL_INTERVAL)) {
		if (!bh_sharing_allows(&pauses->sharing, BH_FREEZE))
			continue;
		BH_TRY(await_quota());
		BH_TRY(open_pause(pauses, BH_FREEZE, limit_ns));
		if (!pauses->stop.is_open)
			continue;
		bh_hold_stop(&pauses->stop.hold, NULL);
		struct bh_error *refusal = bh_hold_refusal(&pauses->stop.hold);
		if (!refusal)
			return NULL;
		bh_pause_end(pauses, BH_FREEZE);
		if (!bh_sharing_gives_way(&pauses->sharing, BH_FREEZE))
			return refusal;
		bh_error_destroy(refusal);
	}
}

// Only a stop is too short to wait for the next period of a quota.
bool bh_pause_has_time(struct bh_pauses *pauses, enum bh_pause_kind kind)
{
	const struct bh_pause *pause = pause_of(pauses, kind);
	if (!pause->is_open || !pause->hold.is_held)
		return false;
	bh_sharing_keep_turn(&pauses->sharing);
	bool may_rest = !pauses->stop.is_open || pauses->stop.kind == BH_FREEZE;
	bool has_quota = bh_pace_may_hold(may_rest);
	uint64_t started_ns = bh_hold_started_ns(&pause->hold);
	return has_quota &&
	       (!started_ns || bh_now_ns() < started_ns + bh_work_time_ns(pause->limit_ns));
}

bool bh_pause_end(struct bh_pauses *pauses, enum bh_pause_kind kind)
{
	struct bh_pause *pause = pause_of(pauses, kind);
	if (!pause->is_open)
		return false;
	pause->is_open = false;
	uint64_t held_ns = 0;
	bool has_lasted = bh_hold_end(&pause->hold, &held_ns);
	uint64_t now = bh_now_ns();
	bh_pause_budget_spend(&pauses->budget, pause->kind, held_ns, now);
	struct bh_error *refusal = bh_hold_refusal(&pause->hold);
	const struct bh_held_time *held =
		kind == BH_PARK ? &pauses->budget.parks : &pauses->budget.stops;
	if (!refusal)
		bh_sharing_claim_rest(&pauses->sharing, pause->kind, bh_less(held->next_ns, now));
	if (refusal && pause->kind != BH_FREEZE &&
	    !bh_sharing_gives_way(&pauses->sharing, pause->kind))
		forbid_holds(pauses, refusal);
	else
		bh_error_destroy(refusal);
	if (!pauses->stop.is_open && !pauses->park.is_open) {
		bh_sharing_end_turn(&pauses->sharing);
		bh_pace_set(pauses->pace);
	}
	return has_lasted;
}
