#include "capture/pauses.h"

#include "base/clock.h"
#include "erts/dumping.h"

#define STOP_REST 9 // times as long as the stop: the node runs nine tenths of the time
#define PARK_REST 1
#define DOZE_TIME (500 * BH_US)
#define DOZE_STEPS 10

void bh_pauses_deinit(struct bh_pauses *pauses)
{
	bh_hold_deinit(&pauses->hold);
	free(pauses->threads.at);
	bh_error_destroy(pauses->refusal);
}

bool bh_pause_is_due(const struct bh_pauses *pauses, enum bh_pause_kind kind)
{
	return bh_now_ns() >= pauses->next_ns[kind];
}

void bh_pause_awake(const struct bh_pauses *pauses, bool schedulers, bool dirty, bh_ids *threads)
{
	threads->count = 0;
	for (uint32_t i = 0; i < pauses->threads.count; i++) {
		enum bh_thread_role role = bh_thread_role(pauses->threads.at[i].name);
		if (bh_hold_state(&pauses->hold, i) < BH_THREAD_ASLEEP &&
		    (role == BH_SCHEDULER ? schedulers : role == BH_DIRTY_CPU_SCHEDULER && dirty))
			BH_PUSH(*threads, i);
	}
}

// A dirty scheduler that is at work may hold a lock that the others need, so it is not kept. One
// that has just finished spins for a moment before it sleeps.
static bool await_sleep(struct bh_pauses *pauses)
{
	bh_ids awake = {0};
	for (int steps = 0; steps <= DOZE_STEPS; steps++) {
		bh_pause_awake(pauses, false, true, &awake);
		if (!awake.count || steps == DOZE_STEPS ||
		    !bh_hold_step(&pauses->hold, &awake, DOZE_TIME))
			break;
	}
	free(awake.at);
	return !awake.count;
}

static void choose_threads(struct bh_pauses *pauses)
{
	pauses->threads.count = 0;
	bh_procfs_threads(pauses->hold.target, &pauses->threads);
	enum bh_thread_role role = pauses->kind == BH_STOP ? BH_SCHEDULER : BH_DIRTY_CPU_SCHEDULER;
	size_t kept = 0;
	BH_EACH(thread, pauses->threads) {
		if (pauses->kind == BH_FREEZE || bh_thread_role(thread->name) == role)
			pauses->threads.at[kept++] = *thread;
	}
	pauses->threads.count = kept;
}

struct bh_error *bh_pause_begin(struct bh_pauses *pauses, enum bh_pause_kind kind,
				uint64_t freeze_limit_ns)
{
	const uint64_t limits[] = {pauses->max_pause_ns, pauses->max_park_ns, freeze_limit_ns};
	pauses->kind = kind;
	choose_threads(pauses);
	// Letting go takes time too, and more when the machine is busy.
	uint64_t limit = limits[kind] - bh_min(limits[kind] / 10, 20 * BH_MS);
	struct bh_error *error = bh_dumping_check(pauses->hold.target);
	if (!error)
		error = bh_hold_begin(&pauses->hold, &pauses->threads, limit);
	if (error && kind == BH_FREEZE)
		return error;
	if (error) {
		// All that is idle can still be read.
		bh_error_destroy(pauses->refusal);
		pauses->refusal = error;
		pauses->max_pause_ns = pauses->max_park_ns = 0;
		return NULL;
	}
	pauses->is_open = true;
	pauses->work_deadline_ns = pauses->hold.started_ns + limit / 5 * 4;
	if (kind == BH_PARK && pauses->hold.is_held && !await_sleep(pauses))
		bh_pause_end(pauses);
	return NULL;
}

bool bh_pause_end(struct bh_pauses *pauses)
{
	if (!pauses->is_open)
		return false;
	pauses->is_open = false;
	uint64_t held_ns = 0;
	bool has_lasted = bh_hold_end(&pauses->hold, &held_ns);
	if (pauses->kind == BH_PARK) {
		pauses->longest_park_ns = bh_max(pauses->longest_park_ns, held_ns);
	} else {
		pauses->longest_ns = bh_max(pauses->longest_ns, held_ns);
		pauses->total_ns += held_ns;
	}
	if (pauses->kind != BH_FREEZE)
		pauses->next_ns[pauses->kind] =
			bh_now_ns() + held_ns * (pauses->kind == BH_STOP ? STOP_REST : PARK_REST);
	return has_lasted;
}
