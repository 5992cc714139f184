// Finds the node, and with --follow each successor.
#include "watch/watcher.h"

#include "base/clock.h"
#include "erts/dumping.h"
#include "source/live/live.h"
#include "source/open.h"
#include "watch/events.h"
#include "watch/run.h"

#define WAIT_STEP (100 * BH_MS)
#define AWAITING_INTERVAL BH_SECOND
#define AWAITING_REST 4  // times as long as a search took
#define MOST_ATTEMPTS 10 // to open a node that may still be starting

static struct bh_error *open_node(struct bh_watcher *watcher, pid_t pid, struct bh_source **source)
{
	struct bh_error *error = bh_source_open_pid(pid, "the node", &watcher->options, source);
	if (error) {
		bh_source_destroy(*source);
		*source = NULL;
	}
	return error;
}

// A VM that is starting is found by the name on its command line, a moment before it has that name.
// It is then left for the next search.
static struct bh_error *open_awaited(struct bh_watcher *watcher, pid_t pid,
				     struct bh_source **source)
{
	BH_TRY(open_node(watcher, pid, source));
	if (watcher->awaited.name && !bh_is_distributed(bh_source_node(*source))) {
		bh_source_destroy(*source);
		*source = NULL;
	}
	return NULL;
}

// Leaves `*source` NULL if the time is up first.
static struct bh_error *await_node(struct bh_watcher *watcher, struct bh_source **source)
{
	const struct bh_watch_plan *plan = watcher->plan;
	const char *name = watcher->awaited.name;
	json_auto_t *event = bh_event_create(
		"waiting", bh_journal_time_ms(&watcher->journal, bh_now_ns()),
		bh_format("waiting for a node %s%s",
			  name ? "called " : "with the same command line", name ? name : ""));
	plan->tell(plan->context, event);
	pid_t last = 0;
	unsigned attempts = 0;
	for (uint64_t due_ns = 0;
	     !*source && !bh_watcher_is_cancelled(watcher) && bh_now_ns() < watcher->end_ns;) {
		bh_sleep(WAIT_STEP);
		if (bh_now_ns() < due_ns)
			continue;
		uint64_t began_ns = bh_clock_ns(CLOCK_THREAD_CPUTIME_ID);
		pid_t pid = bh_nodes_await(&watcher->awaited, &watcher->options);
		due_ns = bh_now_ns() +
			 bh_max(AWAITING_INTERVAL,
				(bh_clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns) * AWAITING_REST);
		struct bh_error *error = pid ? open_awaited(watcher, pid, source) : NULL;
		// One that is writing its crash dump is waited out, however long that takes.
		BH_AUTO_FREE char *dump_path = error ? bh_dumping_path(pid) : NULL;
		attempts = pid == last && !dump_path ? attempts + 1 : 1;
		last = pid;
		if (error && attempts == MOST_ATTEMPTS)
			return error;
		bh_error_destroy(error);
	}
	return NULL;
}

static struct bh_error *open_first(struct bh_watcher *watcher, struct bh_source **source)
{
	const struct bh_watch_plan *plan = watcher->plan;
	pid_t pid = 0;
	watcher->awaited.name = bh_format("%s", plan->target);
	bool may_wait = plan->follows && !bh_parse_count(plan->target, &(uint64_t){0});
	if (may_wait && !bh_nodes_await(&watcher->awaited, &watcher->options))
		return NULL;
	BH_TRY(bh_nodes_resolve(plan->target, &watcher->options, &pid));
	if (!may_wait)
		return open_node(watcher, pid, source);
	bh_error_destroy(open_awaited(watcher, pid, source));
	return NULL;
}

static struct bh_error *watch_nodes(struct bh_watcher *watcher, struct bh_source *first)
{
	const struct bh_watch_plan *plan = watcher->plan;
	BH_TRY(first ? bh_watch_run(watcher, first, false)
		     : plan->publish(plan->context, plan->target, NULL, &watcher->journal.counts));
	while (plan->follows && !bh_watcher_is_cancelled(watcher) &&
	       bh_now_ns() < watcher->end_ns) {
		struct bh_source *source = NULL;
		BH_TRY(await_node(watcher, &source));
		if (source)
			BH_TRY(bh_watch_run(watcher, source, true));
	}
	return NULL;
}

struct bh_error *bh_watch(const struct bh_watch_plan *plan)
{
	struct bh_watcher watcher = {.plan = plan,
				     .options = plan->options,
				     .end_ns = plan->duration_ns ? bh_now_ns() + plan->duration_ns
								 : UINT64_MAX};
	watcher.options.freeze = false;
	watcher.options.jobs = 1;
	// The node comes before the folder, so that a wrong one leaves nothing behind.
	struct bh_source *first = NULL;
	struct bh_error *error = open_first(&watcher, &first);
	if (!error) {
		error = bh_journal_init(&watcher.journal, plan);
		if (error)
			bh_source_destroy(first);
		else
			error = watch_nodes(&watcher, first);
		bh_journal_deinit(&watcher.journal);
	}
	free(watcher.awaited.name);
	bh_text_deinit(&watcher.awaited.command_line);
	return error;
}
