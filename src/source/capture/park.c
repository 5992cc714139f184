#include "source/capture/park.h"

#include "base/clock.h"

#define POLL_INTERVAL BH_MS
#define LONGEST_DOZING (10 * BH_MS)
// A scheduler that we have followed to a system call may have locks, so it never stands for long.
#define LONGEST_STAND (20 * BH_MS)

static void find_schedulers(struct bh_capture *capture)
{
	if (capture->schedulers.count)
		return;
	struct bh_globals globals = {0};
	bh_globals_read(&globals, capture->memory, capture->executable.data,
			&capture->live.mappings);
	bh_find_schedulers(&globals, capture->memory, &capture->schedulers, &(uint64_t){0});
	bh_globals_deinit(&globals);
}

// What a thread of the parking is running: the address of a process, 0 for none, or BH_UNKNOWN.
static bh_addr current_process(struct bh_capture *capture, uint32_t thread)
{
	uint64_t number = bh_scheduler_number(capture->pauses.park.threads.at[thread].name);
	BH_EACH(scheduler, capture->schedulers) {
		if (scheduler->kind == BH_TYPE_DIRTY_CPU && scheduler->number == number)
			return bh_scheduler_current(capture->memory, scheduler->address);
	}
	return BH_UNKNOWN;
}

// An idle scheduler yields for a while before it sleeps.
static bool stands_idle(struct bh_capture *capture, uint32_t thread)
{
	enum bh_thread_state state = bh_hold_state(&capture->pauses.park.hold, thread);
	return (state == BH_THREAD_ASLEEP || state == BH_THREAD_YIELDING) &&
	       !current_process(capture, thread);
}

// Its first futex call after the collection wakes a normal scheduler for the process.
static bool follow_until_idle(struct bh_mirror *mirror, uint32_t thread, uint64_t deadline_ns)
{
	struct bh_capture *capture = mirror->capture;
	struct bh_pauses *pauses = &capture->pauses;
	struct bh_hold *hold = &pauses->park.hold;
	bh_hold_set_limit(hold, bh_min(LONGEST_STAND, bh_hold_time_ns(pauses->park.limit_ns)));
	bh_hold_follow(hold, thread);
	while (bh_hold_await(hold, POLL_INTERVAL) && bh_now_ns() < deadline_ns) {
		bh_mirror_poll(mirror);
		bh_sharing_keep_turn(&pauses->sharing);
		if (!hold->is_following && stands_idle(capture, thread))
			return true;
		bh_addr current = current_process(capture, thread);
		if (mirror->is_gone || (current && current != mirror->header.address))
			break;
		bool has_room = bh_pace_has_room(); // also keeps the readings of a quota fresh
		if (pauses->stop.is_open &&
		    (!bh_pause_has_time(pauses, BH_STOP) ||
		     bh_header_is_on_dirty_scheduler(&mirror->header) ||
		     bh_now_ns() > bh_hold_started_ns(&pauses->stop.hold) + LONGEST_DOZING))
			bh_pause_end(pauses, BH_STOP);
		if (hold->is_following)
			continue;
		if (!pauses->stop.is_open && has_room && bh_pause_is_due(pauses, BH_STOP) &&
		    !bh_header_is_on_dirty_scheduler(&mirror->header))
			bh_stop_begin(pauses);
		bh_hold_follow(hold, thread);
	}
	return false;
}

// False if one of them took a job just as it was stopped.
static bool hold_idle(struct bh_capture *capture)
{
	struct bh_pause *park = &capture->pauses.park;
	bh_ids idle = {0};
	for (uint32_t i = 0; i < park->threads.count; i++) {
		if (!bh_thread_stands(bh_hold_state(&park->hold, i)) &&
		    !current_process(capture, i))
			BH_PUSH(idle, i);
	}
	bool is_sound = !idle.count || bh_hold_stop_sleepers(&park->hold, &idle);
	BH_EACH(thread, idle)
		is_sound &= !bh_thread_stands(bh_hold_state(&park->hold, *thread)) ||
			    stands_idle(capture, *thread);
	free(idle.at);
	return is_sound;
}

void bh_park_begin(struct bh_mirror *mirror, uint64_t deadline_ns)
{
	struct bh_capture *capture = mirror->capture;
	struct bh_pauses *pauses = &capture->pauses;
	find_schedulers(capture);
	bh_pause_open_park(pauses);
	if (!pauses->park.is_open)
		return;
	bh_mirror_poll(mirror);
	bool is_sound = !mirror->is_collecting;
	for (uint32_t i = 0; i < pauses->park.threads.count && !is_sound; i++) {
		if (current_process(capture, i) == mirror->header.address) {
			is_sound = follow_until_idle(mirror, i, deadline_ns);
			break;
		}
	}
	// The longer limit takes effect with this order, even if it stops no further thread.
	bh_hold_set_limit(&pauses->park.hold, bh_hold_time_ns(pauses->park.limit_ns));
	is_sound = is_sound && bh_hold_stop_sleepers(&pauses->park.hold, &(bh_ids){0}) &&
		   hold_idle(capture);
	if (!is_sound)
		bh_pause_end(pauses, BH_PARK);
	bh_pause_end(pauses, BH_STOP);
}

void bh_park_extend(struct bh_capture *capture)
{
	if (capture->pauses.park.is_open && !hold_idle(capture))
		bh_pause_end(&capture->pauses, BH_PARK);
}
