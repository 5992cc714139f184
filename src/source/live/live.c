#include "source/live/live.h"

#include "erts/stores/stores.h"
#include "os/procfs.h"
#include "source/capture/freeze.h"
#include "source/live/state.h"

#include <time.h>

struct relay {
	bh_visit *visit;
	void *context;
	bool is_late;
};

static struct bh_error *relay_taken(void *context, struct bh_taken *taken, unsigned worker)
{
	struct relay *relay = context;
	if (taken->is_late)
		relay->is_late = true;
	return relay->visit(relay->context, &taken->process, worker);
}

void bh_live_note_capture(struct bh_live_source *live, bool is_one_instant)
{
	struct bh_facts *facts = &live->source.facts;
	struct bh_pauses *pauses = &live->capture.pauses;
	if (pauses->sharing.has_given_up && !live->has_told_of_turns)
		bh_source_warn(
			&live->source,
			"another beamheap, or some other program, has claimed the node's "
			"threads for over %s, so this one stopped taking turns and kept to its "
			"own budget",
			bh_show_time(BH_LONGEST_TURN_WAIT).text);
	live->has_told_of_turns = pauses->sharing.has_given_up;
	live->source.is_refused |= pauses->refusal != NULL;
	if (pauses->refusal)
		bh_source_warn(&live->source, "%s", pauses->refusal->message);
	bh_error_destroy(pauses->refusal);
	pauses->refusal = NULL;
	facts->is_consistent = live->capture.image ? !live->capture.has_run_while_frozen
						   : is_one_instant && !live->copy_count;
	if (live->capture.has_run_while_frozen && !live->copy_count)
		bh_source_warn(&live->source,
			       "a thread came back from a system call during the freeze and ran "
			       "for a moment, since stopping it there would have broken the call");
	facts->pause_ns = pauses->budget.stops.longest_ns;
	facts->paused_total_ns = pauses->budget.stops.total_ns;
	facts->parked_ns = pauses->budget.parks.longest_ns;
	facts->parked_total_ns = pauses->budget.parks.total_ns;
	live->copy_count++;
}

static struct bh_error *sweep(struct bh_source *source, bh_visit *visit, void *context)
{
	struct bh_live_source *live = bh_live_source_of(source);
	struct bh_error *error =
		bh_capture_all(&live->capture, source->options.jobs, relay_taken,
			       &(struct relay){.visit = visit, .context = context});
	bh_live_note_capture(live, false);
	return error;
}

static struct bh_error *list(struct bh_source *source, bh_listings *listings)
{
	return bh_list_processes(&bh_live_source_of(source)->capture, listings);
}

static struct bh_error *load(struct bh_source *source, struct bh_listing listing, bool is_peek,
			     bh_visit *visit, void *context)
{
	struct bh_live_source *live = bh_live_source_of(source);
	struct relay relay = {.visit = visit, .context = context};
	if (is_peek)
		return bh_peek_process(&live->capture, listing, visit, context);
	struct bh_error *error =
		bh_capture_one(&live->capture, listing.handle, listing.pid, relay_taken, &relay);
	bh_live_note_capture(live, !relay.is_late);
	return error;
}

static void destroy(struct bh_source *source)
{
	struct bh_live_source *live = bh_live_source_of(source);
	bh_debug_info_deinit(&live->debug_info);
	bh_capture_deinit(&live->capture);
	bh_pages_deinit(&live->pages);
	bh_unit_deinit(&live->constants);
	bh_landmarks_deinit(&live->landmarks);
	free(live);
}

static struct bh_error *check(struct bh_source *source)
{
	struct bh_live_source *live = bh_live_source_of(source);
	bh_live_note_capture(live, false);
	return live->capture.image ? NULL : bh_capture_explain(&live->capture, NULL);
}

static struct bh_error *list_stores(struct bh_source *source, bool with_blocks)
{
	struct bh_live_source *live = bh_live_source_of(source);
	struct bh_capture *capture = &live->capture;
	if (source->options.freeze && !capture->image)
		BH_TRY(bh_capture_freeze(capture));
	else if (with_blocks)
		BH_TRY(bh_capture_explain(capture, bh_pages_init(&live->pages, capture->live.pid)));
	const struct bh_pages *pages = capture->image ? &capture->image->pages : &live->pages;
	if (with_blocks)
		source->facts.rss_bytes = pages->rss_bytes;

	bh_unit_deinit(&live->constants);
	bh_executable_constants(&capture->executable, &live->constants);
	source->stores = bh_stores_create(
		capture->vm,
		&(struct bh_store_input){
			.memory = bh_guard_init(&live->guard, capture->memory, &capture->swapped),
			.constants = &live->constants.memory,
			.data = capture->executable.data,
			.mappings = with_blocks ? &pages->mappings : &capture->live.mappings,
			.resident = with_blocks ? &pages->resident : NULL,
			.rss_bytes = bh_known(source->facts.rss_bytes),
			.is_one_instant = capture->image,
			.jobs = source->options.jobs,
			.max_memory_bytes = source->options.max_memory_bytes,
			.observer = source->options.observer,
			.is_running = !capture->image});
	return NULL;
}

// The kernel is asked first, so that what a freeze copies does not count against the cgroup.
static struct bh_error *open_stores(struct bh_source *source, bool with_blocks)
{
	if (with_blocks)
		source->facts.host = bh_host_of(bh_live_source_of(source)->capture.live.pid);
	return list_stores(source, with_blocks);
}

static struct bh_error *renew_mappings(struct bh_live *target)
{
	bh_mappings_deinit(&target->mappings);
	return bh_mappings_init(&target->mappings, target->pid);
}

struct bh_error *bh_live_list_again(struct bh_source *source, bool with_blocks)
{
	struct bh_live_source *live = bh_live_source_of(source);
	bh_source_close_stores(source);
	bh_pages_deinit(&live->pages);
	live->pages = (struct bh_pages){0};
	BH_TRY(renew_mappings(&live->capture.live));
	return list_stores(source, with_blocks);
}

bool bh_live_gauge(struct bh_source *source, bh_allocator_gauges *allocators)
{
	struct bh_live_source *live = bh_live_source_of(source);
	struct bh_live *target = &live->capture.live;
	source->facts.rss_bytes = bh_procfs_bytes(target->pid, "VmRSS:");
	source->facts.taken_at = (uint64_t)time(NULL);
	struct bh_error *error = renew_mappings(target);
	if (!error)
		error = bh_source_open_stores(&live->source, false);
	allocators->count = 0;
	bh_error_destroy(error);
	if (error)
		return false;
	bh_gauge_allocators(live->source.stores, allocators);
	return bh_gauge_tables(live->source.stores);
}

// Says which limit of ours, if any, left a busy process unread.
static void conclude(struct bh_source *source)
{
	const struct bh_pause_budget *budget = &bh_live_source_of(source)->capture.pauses.budget;
	if (!source->gaps[BH_GAP_BUSY].count || source->options.freeze)
		return;
	if (budget->max_park_ns && !bh_pause_budget_left_ns(budget, BH_PARK))
		bh_source_warn(
			source,
			"all of --max-park was used; `beamheap proc` spends it on one process");
	if (budget->max_pause_ns && bh_pace_quota_cores() > 0)
		bh_source_warn(source,
			       "beamheap runs under a CPU quota, and holds the node's threads only "
			       "while some of that is sure to be left; from outside the cgroup, as "
			       "on the host, it can hold them longer");
}

static const struct bh_source_operations operations = {
	.kind = BH_LIVE,
	.sweep = sweep,
	.list = list,
	.load = load,
	.destroy = destroy,
	.open_stores = open_stores,
	.check = check,
	.conclude = conclude,
};

struct bh_capture *bh_live_capture(struct bh_source *source)
{
	return &bh_live_source_of(source)->capture;
}

void bh_live_inherit_holds(struct bh_source *later, const struct bh_pause_budget *earlier)
{
	bh_live_capture(later)->pauses.budget.stops = earlier->stops;
	bh_live_capture(later)->pauses.budget.parks = earlier->parks;
}

void bh_live_follow(struct bh_source *later, struct bh_source *earlier)
{
	if (bh_source_has(later, BH_HAS_PRESENT) && bh_source_has(earlier, BH_HAS_PRESENT) &&
	    later->facts.os_pid == earlier->facts.os_pid)
		bh_live_inherit_holds(later, &bh_live_capture(earlier)->pauses.budget);
}

static void yield_to_schedulers(pid_t pid)
{
	bh_threads threads = {0};
	bh_scheduler_threads(pid, BH_SCHEDULER, &threads);
	bh_scheduler_threads(pid, BH_DIRTY_CPU_SCHEDULER, &threads);
	bh_pace_yield_to(pid, &threads);
	free(threads.at);
}

struct bh_error *bh_live_open(pid_t pid, const struct bh_options *options,
			      struct bh_source **source)
{
	struct bh_live_source *live = bh_alloc(1, sizeof(*live));
	*source = bh_source_init(&live->source, &operations, options);
	yield_to_schedulers(pid);
	BH_TRY(bh_capture_init(&live->capture, pid, options));
	BH_TRY(bh_capture_choose_profile(&live->capture));
	live->source.facts = (struct bh_facts){
		.os_pid = (uint64_t)pid,
		.rss_bytes = bh_procfs_bytes(pid, "VmRSS:"),
		.taken_at = (uint64_t)time(NULL),
	};
	return bh_landmarks_init(&live->landmarks, &live->capture, &live->source,
				 &live->debug_info);
}
