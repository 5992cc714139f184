// Copying a process that will not hold still by itself.
//
// Most of it is copied ahead while it runs (mirror.h). The rest is copied while it is between two
// time slices, when the VM has saved all of its state in its header. In order of cost to the node:
// it happens to be idle long enough; the schedulers are stopped briefly, and the one that runs it
// is nudged to the end of the slice; or, if it collects too often for that, the idle dirty CPU
// schedulers are held, so that it waits in their queue for its next collection. Either way the
// header is compared before and after, so a hold that lapses spoils an attempt and nothing else.
#include "base/clock.h"
#include "erts/mutable.h"
#include "source/capture/freeze.h"
#include "source/capture/park.h"

#define COPY_RATE 2 // bytes a nanosecond, into warm memory
#define FASTEST_COPY 8
#define LARGEST_REMAINDER (192 * BH_MIB)
#define WORTH_COPYING_AHEAD (4 * BH_MIB)
#define POLL_INTERVAL (200 * BH_US)
#define CHECK_INTERVAL BH_MS
#define NUDGE_TIME (15 * BH_US)
#define LONGEST_NUDGING (10 * BH_MS)
#define LONGEST_SLICE (100 * BH_MS)
#define LONGEST_STALL (250 * BH_MS)
#define PARK_PATIENCE (50 * BH_MS) // for the next collection, before a stop is tried too
#define PATIENCE (5 * BH_SECOND)
#define PATIENCE_WITHOUT_HOLDS (200 * BH_MS) // for the process to go idle by itself
#define ENOUGH_STEPS 400
#define LONGEST_PATIENCE (60 * BH_SECOND)
#define MOST_PARTIAL_COPIES 3
#define MOST_FAULTS 8

struct attempt {
	struct bh_capture *capture;
	struct bh_pauses *pauses;
	struct bh_cache *cache;
	struct bh_mirror mirror;
	struct bh_taken *taken;
	bool sizes_only;
	bool is_done;
	bool has_moved;
	enum bh_list late_from; // the list at which the stop ended
	unsigned parks, partial_copies, failures, steps;
	// Reads in a row that made no sense although the process held still. A sender can spoil
	// one, but after several it is damaged, and no wait or stop will help.
	unsigned faults;
	uint64_t started_ns, checked_ns, deadline_ns;
	uint64_t waited_ns; // for other beamheaps, before this attempt began
	bh_spans mutable;
};

static uint64_t used_bytes(const struct attempt *attempt)
{
	const struct bh_heaps *heaps = &attempt->mirror.heaps;
	return attempt->sizes_only ? 0 : heaps->old.size + heaps->young.size + heaps->stack.size;
}

static uint64_t missing(const struct attempt *attempt, bool all)
{
	return attempt->sizes_only ? 0 : bh_mirror_missing(&attempt->mirror, all);
}

static uint64_t largest_remainder(const struct attempt *attempt)
{
	return bh_min(LARGEST_REMAINDER, bh_longest_stop_ns(attempt->pauses) / 2 * COPY_RATE);
}

// The time that has gone to another beamheap's turns, which does not count.
static uint64_t lent_ns(const struct attempt *attempt)
{
	return attempt->pauses->sharing.waited_ns - attempt->waited_ns;
}

static uint64_t deadline_of(const struct attempt *attempt)
{
	return attempt->deadline_ns + lent_ns(attempt);
}

static bool is_stopping(const struct attempt *attempt)
{
	return attempt->pauses->stop.is_open && attempt->pauses->stop.kind == BH_STOP;
}

// Ends a parking or a freeze whose time is up. The header shows whether the process then moves.
static bool is_stop_over(struct attempt *attempt)
{
	struct bh_pauses *pauses = attempt->pauses;
	if (pauses->park.is_open && !bh_pause_has_time(pauses, BH_PARK))
		bh_pause_end(pauses, BH_PARK);
	if (!pauses->stop.is_open || bh_pause_has_time(pauses, pauses->stop.kind))
		return false;
	if (is_stopping(attempt))
		return true;
	bh_pause_end(pauses, BH_FREEZE);
	return false;
}

static bool is_unmoved(struct attempt *attempt)
{
	char bytes[BH_LARGEST_PROCESS];
	struct bh_header then = attempt->mirror.header;
	struct bh_header now = {.vm = then.vm, .address = then.address, .bytes = bytes};
	then.bytes = attempt->taken->header;
	uint64_t previous_ns = attempt->checked_ns;
	attempt->checked_ns = bh_now_ns();
	attempt->has_moved |=
		!bh_capture_header(attempt->capture, now.address, bytes) ||
		!(bh_header_stayed_still(&then, &now) ||
		  (bh_header_stayed_in_call(&then, &now) &&
		   !bh_mirror_could_miss_collection(&attempt->mirror, previous_ns,
						    bh_known(bh_header_heap_bytes(&then)) / 2)));
	return !attempt->has_moved;
}

// When a stop runs out during the lists, they are finished with the process running. Senders only
// append to a queue, and its owner takes from the front, which has been read by then.
static bool may_read(void *context)
{
	struct attempt *attempt = context;
	struct bh_reader *reader = &attempt->taken->reader;
	bool is_over = is_stop_over(attempt);
	if (attempt->late_from)
		return true;
	if (!is_over)
		return !attempt->has_moved &&
		       (bh_now_ns() < attempt->checked_ns + CHECK_INTERVAL || is_unmoved(attempt));
	attempt->has_moved |= reader->list == BH_NO_LIST;
	if (is_unmoved(attempt)) {
		attempt->late_from = reader->list;
		reader->is_tolerant = attempt->taken->is_late = true;
	}
	bh_pause_end(attempt->pauses, BH_STOP);
	return !attempt->has_moved;
}

// A collection frees binaries, and moves queued messages unless they are kept off the heap.
static bool has_spoilt_lists(struct attempt *attempt)
{
	const struct bh_reader *reader = &attempt->taken->reader;
	if (attempt->late_from != BH_BINARY_LIST &&
	    (bh_header_keeps_messages_off_heap(&reader->header) ||
	     !reader->process->vitals.message_count))
		return false;
	char bytes[BH_LARGEST_PROCESS];
	struct bh_header now = {
		.vm = reader->vm, .address = reader->header.address, .bytes = bytes};
	struct bh_heaps heaps;
	return !bh_capture_header(attempt->capture, now.address, bytes) ||
	       bh_header_status(&now) == BH_COLLECTING ||
	       !bh_header_heaps(&now, attempt->capture->memory, &heaps) ||
	       heaps.minor_collections != reader->heaps.minor_collections ||
	       heaps.young_block.start != reader->heaps.young_block.start;
}

static bool read_rest(struct attempt *attempt)
{
	struct bh_taken *taken = attempt->taken;
	struct bh_error *error = bh_read_body(&taken->reader);
	attempt->mutable.count = 0;
	if (!error && used_bytes(attempt) > WORTH_COPYING_AHEAD) {
		struct bh_reader direct = taken->reader;
		direct.memory = &attempt->cache->memory;
		bh_list_mutable(&direct, &attempt->mutable);
		bh_mirror_refresh(&attempt->mirror, &attempt->mutable, direct.memory);
	}
	if (!error)
		error = bh_read_lists(&taken->reader);
	bh_error_destroy(error);
	attempt->faults =
		error && !attempt->has_moved && is_unmoved(attempt) ? attempt->faults + 1 : 0;
	return !error && !taken->copy.is_broken && !attempt->has_moved &&
	       (attempt->late_from || is_unmoved(attempt));
}

static bool is_acceptable(struct attempt *attempt, struct bh_span copied_early)
{
	struct bh_vitals *vitals = &attempt->taken->process.vitals;
	if (vitals->gap == BH_GAP_PARTIAL && ++attempt->partial_copies < MOST_PARTIAL_COPIES &&
	    bh_now_ns() < deadline_of(attempt))
		return false;
	// What was equal before the stop and after it was so during it.
	bh_spans_merge(&attempt->mutable);
	if (bh_mirror_is_unchanged(&attempt->mirror, copied_early, &attempt->mutable))
		return true;
	attempt->mirror.parts[BH_YOUNG].valid_size = 0;
	return false;
}

// Copies the rest, given that the last poll found the process still. A success ends the pause.
static struct bh_error *finish(struct attempt *attempt)
{
	struct bh_mirror *mirror = &attempt->mirror;
	struct bh_taken *taken = attempt->taken;
	struct bh_span copied_early = {mirror->heaps.young.start,
				       mirror->is_eager ? mirror->parts[BH_YOUNG].valid_size : 0};
	memcpy(taken->header, mirror->header_bytes, sizeof(taken->header));
	if (mirror->has_paused_in_call && !attempt->capture->options.freeze) {
		bh_pause_end(attempt->pauses, BH_STOP);
		bh_pause_end(attempt->pauses, BH_PARK);
	}
	if (mirror->has_paused_in_call)
		bh_header_set_still(attempt->capture->vm, taken->header, 0);
	attempt->checked_ns = mirror->polled_ns;
	attempt->has_moved = !bh_mirror_matches_samples(mirror);
	attempt->late_from = BH_NO_LIST;
	for (uint64_t left = missing(attempt, true); left && !attempt->has_moved;) {
		BH_TRY(bh_mirror_advance(mirror, true));
		attempt->has_moved = !is_unmoved(attempt) || missing(attempt, true) == left ||
				     is_stop_over(attempt);
		left = missing(attempt, true);
		if (!attempt->has_moved)
			mirror->polled_ns = bh_now_ns();
	}
	if (attempt->has_moved)
		return NULL;
	bh_cache_forget(attempt->cache);
	bh_taken_begin(taken, attempt->capture, mirror->header.address, &attempt->cache->memory,
		       attempt->sizes_only);
	if (!attempt->sizes_only)
		bh_mirror_give(mirror, &taken->copy);
	bool fits =
		attempt->capture->log_folder || bh_copy_charge(&taken->copy, used_bytes(attempt));
	attempt->cache->may_read = may_read;
	attempt->cache->context = attempt;
	bool is_read = fits && read_rest(attempt);
	attempt->cache->may_read = NULL;
	attempt->cache->context = NULL;
	if (is_read)
		bh_pause_end(attempt->pauses, BH_STOP);
	if (is_read && attempt->late_from && has_spoilt_lists(attempt))
		taken->process.vitals.gap = BH_GAP_PARTIAL;
	if (is_read)
		bh_pause_end(attempt->pauses, BH_PARK);
	bool is_too_large = taken->copy.is_too_large;
	attempt->is_done = is_read && !is_too_large && is_acceptable(attempt, copied_early);
	if (!attempt->is_done)
		bh_taken_end(taken);
	return is_too_large ? bh_error_create(BH_TOO_LARGE, "over the memory limit") : NULL;
}

static bool is_still(struct attempt *attempt)
{
	struct bh_mirror *mirror = &attempt->mirror;
	return bh_mirror_poll(mirror) &&
	       (bh_header_is_still(&mirror->header) || mirror->has_paused_in_call);
}

// Until all finished data is copied, or collections undo more than is gained. On a busy machine
// the gaps between our polls undo it too, and then a stop may take whatever fits in one.
static struct bh_error *copy_ahead(struct attempt *attempt, bool *is_ready)
{
	struct bh_mirror *mirror = &attempt->mirror;
	unsigned collections = mirror->collections;
	uint64_t idle_deadline = bh_now_ns() + 100 * BH_MS;
	uint64_t best = UINT64_MAX;
	uint64_t gained_ns = bh_now_ns();
	*is_ready = false;
	while (!mirror->is_gone && bh_now_ns() < deadline_of(attempt)) {
		if (!bh_mirror_poll(mirror)) {
			if (bh_now_ns() > idle_deadline)
				break;
			bh_sleep(POLL_INTERVAL);
		} else if (missing(attempt, false) <= WORTH_COPYING_AHEAD ||
			   bh_header_is_in_long_call(&mirror->header) ||
			   (bh_now_ns() > gained_ns + LONGEST_STALL &&
			    missing(attempt, true) <= largest_remainder(attempt))) {
			*is_ready = true;
			break;
		} else if (mirror->collections > collections + 1 &&
			   missing(attempt, false) >= best) {
			break;
		} else {
			BH_TRY(bh_mirror_advance(mirror, false));
			if (missing(attempt, false) + BH_MIB < best) {
				best = missing(attempt, false) + BH_MIB;
				gained_ns = bh_now_ns();
			}
			idle_deadline = bh_now_ns() + 100 * BH_MS;
		}
	}
	return NULL;
}

// A process is between slices for a few hundredths of its time, so this takes some dozens of steps.
static bool nudge(struct attempt *attempt, uint64_t deadline_ns, bool with_dirty)
{
	bh_ids awake = {0};
	bool is_caught = false;
	while (!(is_caught = is_still(attempt)) && !attempt->mirror.is_gone &&
	       bh_now_ns() < deadline_ns &&
	       bh_pause_has_time(attempt->pauses, attempt->pauses->stop.kind)) {
		bool is_dirty = bh_header_is_on_dirty_scheduler(&attempt->mirror.header);
		bh_pause_awake(attempt->pauses, !is_dirty, is_dirty && with_dirty, &awake);
		if (!awake.count || !bh_hold_step(&attempt->pauses->stop.hold, &awake,
						  is_dirty ? BH_MS : NUDGE_TIME))
			break;
		// Under gVisor a step takes milliseconds, so the usual patience would allow too
		// few.
		if (attempt->steps++ < ENOUGH_STEPS)
			attempt->deadline_ns =
				bh_max(attempt->deadline_ns,
				       bh_min(bh_now_ns() - lent_ns(attempt) + PATIENCE,
					      attempt->started_ns + LONGEST_PATIENCE));
	}
	free(awake.at);
	return is_caught;
}

static struct bh_error *try_stop(struct attempt *attempt)
{
	struct bh_pauses *pauses = attempt->pauses;
	if (missing(attempt, true) > WORTH_COPYING_AHEAD)
		BH_TRY(bh_mirror_warm(&attempt->mirror, largest_remainder(attempt)));
	if (!bh_mirror_poll(&attempt->mirror) ||
	    missing(attempt, true) > largest_remainder(attempt) ||
	    !bh_pause_is_due(pauses, BH_STOP))
		return NULL;
	bh_stop_begin(pauses);
	uint64_t deadline = bh_now_ns() + bh_min(LONGEST_NUDGING, bh_longest_stop_ns(pauses) / 4);
	struct bh_error *error = NULL;
	if (pauses->stop.hold.is_held && nudge(attempt, deadline, false) &&
	    missing(attempt, true) <= largest_remainder(attempt) + WORTH_COPYING_AHEAD)
		error = finish(attempt);
	bh_pause_end(pauses, BH_STOP);
	attempt->failures++;
	return error;
}

static struct bh_error *try_park(struct attempt *attempt)
{
	struct bh_mirror *mirror = &attempt->mirror;
	struct bh_pauses *pauses = attempt->pauses;
	// Page faults are most of the time that a large copy takes.
	if (!attempt->sizes_only && bh_known(bh_header_heap_bytes(&mirror->header)) >
					    bh_pause_budget_left_ns(&pauses->budget, BH_PARK) / 4)
		BH_TRY(bh_mirror_prepare(mirror));
	bh_park_begin(mirror, deadline_of(attempt));
	attempt->parks += pauses->park.is_open;
	uint64_t started_ns = bh_now_ns();
	struct bh_error *error = NULL;
	while (!error && !attempt->is_done && !mirror->is_gone &&
	       bh_pause_has_time(pauses, BH_PARK)) {
		if (is_still(attempt)) {
			error = finish(attempt);
		} else if (bh_header_is_on_dirty_scheduler(&mirror->header)) {
			break;
		} else if (!mirror->is_collecting && missing(attempt, false)) {
			error = bh_mirror_advance(mirror, false);
		} else if (bh_now_ns() > started_ns + PARK_PATIENCE &&
			   missing(attempt, true) <= largest_remainder(attempt) &&
			   bh_pause_is_due(pauses, BH_STOP)) {
			error = try_stop(attempt);
		} else {
			bh_park_extend(attempt->capture);
			bh_sleep(POLL_INTERVAL);
		}
	}
	bh_pause_end(pauses, BH_PARK);
	return error;
}

static bool should_park(const struct attempt *attempt, bool is_ready)
{
	const struct bh_mirror *mirror = &attempt->mirror;
	bool collects = mirror->collections || mirror->has_collected;
	bool stop_will_do = is_ready && missing(attempt, true) <= largest_remainder(attempt) &&
			    !attempt->partial_copies &&
			    attempt->failures < 4 * (attempt->parks + 1);
	bool park_may_do = missing(attempt, true) / FASTEST_COPY <
			   bh_pause_budget_left_ns(&attempt->pauses->budget, BH_PARK);
	return collects && !stop_will_do && park_may_do &&
	       bh_header_heap_bytes(&mirror->header) >= BH_COLLECTS_DIRTY &&
	       bh_pause_is_due(attempt->pauses, BH_PARK);
}

static struct bh_error *copy_within_budgets(struct attempt *attempt)
{
	struct bh_mirror *mirror = &attempt->mirror;
	struct bh_pauses *pauses = attempt->pauses;
	uint64_t started_ns = attempt->started_ns = bh_now_ns();
	uint64_t bytes = bh_known(bh_header_heap_bytes(&mirror->header));
	// A collection of a large heap takes seconds, and nothing can be done during one.
	bool may_hold =
		bh_pause_budget_left_ns(&pauses->budget, BH_STOP) ||
		(bytes >= BH_COLLECTS_DIRTY && bh_pause_budget_left_ns(&pauses->budget, BH_PARK));
	attempt->deadline_ns =
		bh_min(bytes, 16 * BH_GIB) * 12 +
		(may_hold
			 ? bh_max(started_ns, bh_pause_budget_rested_ns(&pauses->budget)) + PATIENCE
			 : started_ns + PATIENCE_WITHOUT_HOLDS);
	attempt->waited_ns = pauses->sharing.waited_ns;
	while (!attempt->is_done && !mirror->is_gone && attempt->faults < MOST_FAULTS &&
	       bh_now_ns() < deadline_of(attempt)) {
		bool is_ready = false;
		BH_TRY(copy_ahead(attempt, &is_ready));
		bool is_small = missing(attempt, true) <= largest_remainder(attempt);
		if (is_ready &&
		    (!bh_header_is_active(&mirror->header) || mirror->has_paused_in_call))
			BH_TRY(finish(attempt));
		if (attempt->is_done)
			break;
		// A long call soon comes to the end of a time slice, and then needs no hold.
		bool is_in_call = bh_header_is_in_long_call(&mirror->header) &&
				  bh_now_ns() < mirror->call_seen_ns + LONGEST_SLICE;
		if (!is_in_call && should_park(attempt, is_ready))
			BH_TRY(try_park(attempt));
		else if (!is_in_call && is_ready && !is_small && !mirror->is_eager &&
			 bh_now_ns() > started_ns + 200 * BH_MS)
			mirror->is_eager = true;
		else if (!is_in_call && is_ready && is_small && bh_pause_is_due(pauses, BH_STOP))
			BH_TRY(try_stop(attempt));
		else
			bh_sleep(POLL_INTERVAL);
	}
	return NULL;
}

static struct bh_error *copy_frozen(struct attempt *attempt)
{
	struct bh_capture *capture = attempt->capture;
	uint64_t limit_ns = bh_freeze_announce(
		capture, bh_known(bh_header_heap_bytes(&attempt->mirror.header)));
	for (int tries = 0; tries < 5 && !attempt->is_done && !attempt->mirror.is_gone; tries++) {
		// A collection under way is better waited for with the node running.
		uint64_t patience_ns = bh_now_ns() + limit_ns / 4;
		while (!bh_mirror_poll(&attempt->mirror) && !attempt->mirror.is_gone &&
		       bh_now_ns() < patience_ns)
			bh_sleep(POLL_INTERVAL / 4);
		BH_TRY(bh_freeze_begin(attempt->pauses, limit_ns));
		struct bh_error *error = NULL;
		if (attempt->pauses->stop.hold.is_held &&
		    nudge(attempt, bh_now_ns() + 200 * BH_MS, true)) {
			for (size_t i = 0; i < BH_PARTS; i++)
				attempt->mirror.parts[i].valid_size = 0;
			error = finish(attempt);
		}
		bh_pause_end(attempt->pauses, BH_FREEZE);
		BH_TRY(error);
	}
	return NULL;
}

struct bh_error *bh_capture_busy(struct bh_capture *capture, struct bh_cache *cache,
				 bh_addr address, bh_term pid, bh_take *take, void *context,
				 bool *is_taken)
{
	BH_AUTO_FREE struct bh_taken *taken = bh_alloc(1, sizeof(*taken));
	struct attempt attempt = {
		.capture = capture, .pauses = &capture->pauses, .cache = cache, .taken = taken};
	bh_mirror_init(&attempt.mirror, capture, address, pid);
	bh_mirror_poll(&attempt.mirror);
	attempt.sizes_only = bh_header_is_sensitive(&attempt.mirror.header);
	struct bh_error *error = NULL;
	// A rest would undo what was copied ahead.
	enum bh_pace pace = bh_pace_set(BH_PACE_HURRIED);
	if (!capture->log_folder && used_bytes(&attempt) > capture->allowance.limit)
		error = bh_error_create(BH_TOO_LARGE, "over the memory limit");
	else
		error = capture->options.freeze ? copy_frozen(&attempt)
						: copy_within_budgets(&attempt);
	bh_pace_set(pace);
	*is_taken = attempt.is_done;
	if (attempt.is_done) {
		bh_read_finish(&taken->reader);
		error = take(context, taken, 0);
		bh_taken_end(taken);
	}
	bh_mirror_deinit(&attempt.mirror);
	free(attempt.mutable.at);
	return error;
}
