// The resident size is polled, which costs next to nothing. The rest is paced by the processor time
// that it takes: slowly and in small steps while the node is quiet, and at once when it rises.
#include "watch/run.h"

#include "base/clock.h"
#include "erts/dumping.h"
#include "os/procfs.h"
#include "watch/events.h"
#include "watch/incidents/incident.h"

#define POLL_INTERVAL (100 * BH_MS)
#define RISING_POLL_INTERVAL (25 * BH_MS)
#define DEFAULT_EVERY (5 * BH_SECOND)
#define QUIET_PASS_INTERVAL BH_SECOND
#define RISING_INTERVAL (200 * BH_MS)
// After work, the recorder rests so many times as long.
#define QUIET_REST 250
#define RISING_REST 4
#define QUIET_SLICE (POLL_INTERVAL / QUIET_REST) // of work, between two polls
#define LEVEL_TIME BH_SECOND                     // without a new high
// A spike that stays below an earlier high is no rise, but its shape and its culprit are recorded.
// On a node that never holds still that adds no more than a short line a second.
#define SWING_SHARE 10 // of the resident size
#define SWING_STEPS 4
#define SWING_INTERVAL BH_SECOND
#define SWING_BURST (100 * SWING_INTERVAL)

struct watch {
	struct bh_watcher *watcher;
	struct bh_source *source;
	char *name;
	char *dump_path; // once the node has been seen to write its crash dump
	struct bh_fate fate;
	struct bh_sampler sampler;
	struct bh_alarm alarm;
	uint64_t pass_ns, step_ns, sample_ns;    // when each is next due
	uint64_t recorded_ns;                    // of the last sample
	uint64_t recorded_bytes, surveyed_bytes; // resident in that, and in the last full one
	uint64_t swing_ns;                       // until when swings have used up their lines
	struct bh_poll high;                     // since the last rise began
	bool was_rising, was_steep;              // at the last poll
};

static uint64_t work_ns(void)
{
	return bh_clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

static struct bh_error *publish(struct watch *watch, const struct bh_sample *sample)
{
	const struct bh_watch_plan *plan = watch->watcher->plan;
	return plan->publish(plan->context, watch->name, sample, &watch->watcher->journal.counts);
}

static struct bh_error *record_poll(struct watch *watch, struct bh_poll poll)
{
	struct bh_journal *journal = &watch->watcher->journal;
	struct bh_sample sample;
	if (poll.time_ns <= watch->recorded_ns)
		return NULL;
	bh_sample_init(&sample, bh_journal_time_ms(journal, poll.time_ns), poll.rss_bytes);
	watch->recorded_ns = poll.time_ns;
	watch->recorded_bytes = poll.rss_bytes;
	return bh_journal_sample(journal, bh_source_node(watch->source), &sample);
}

static uint64_t swing_bytes(uint64_t rss_bytes)
{
	return bh_max(BH_LARGE_RISE, rss_bytes / SWING_SHARE);
}

static bool is_swing(struct watch *watch, struct bh_poll poll)
{
	uint64_t low = bh_min(watch->recorded_bytes, poll.rss_bytes);
	uint64_t high = bh_max(watch->recorded_bytes, poll.rss_bytes);
	if (!watch->recorded_ns || watch->swing_ns > poll.time_ns + SWING_BURST ||
	    high - low < swing_bytes(low) / SWING_STEPS)
		return false;
	watch->swing_ns = bh_max(watch->swing_ns, poll.time_ns) + 2 * SWING_INTERVAL;
	return true;
}

static struct bh_error *judge(struct watch *watch, const struct bh_survey *survey, bool is_due)
{
	struct bh_journal *journal = &watch->watcher->journal;
	const struct bh_sample *sample = &survey->sample;
	struct bh_trigger trigger;
	bool is_triggered = (!watch->recorded_ns || bh_now_ns() < watch->watcher->end_ns) &&
			    bh_alarm_judge(&watch->alarm, survey, &trigger);
	uint64_t low = bh_min(watch->surveyed_bytes, sample->rss_bytes);
	bool has_swung = bh_max(watch->surveyed_bytes, sample->rss_bytes) - low >= swing_bytes(low);
	if (!is_due && !is_triggered && !has_swung)
		return NULL;
	watch->recorded_bytes = watch->surveyed_bytes = sample->rss_bytes;
	watch->recorded_ns = BH_LAST(watch->alarm.polls).time_ns;
	BH_TRY(bh_journal_sample(journal, &watch->sampler.glancer.vm->node, sample));
	if (is_triggered)
		BH_TRY(bh_journal_trigger(
			journal, &watch->alarm, sample, &trigger,
			trigger.process
				? survey->addresses.at[trigger.process - sample->processes.at]
				: 0));
	return publish(watch, sample);
}

static struct bh_error *look_for_dump(struct watch *watch)
{
	struct bh_journal *journal = &watch->watcher->journal;
	if (watch->dump_path || !(watch->dump_path = bh_dumping_path(watch->fate.pid)))
		return NULL;
	return bh_journal_event(
		journal, bh_dumping_event(bh_journal_time_ms(journal, bh_now_ns()),
					  watch->watcher->plan->redacts ? NULL : watch->dump_path));
}

// A sample that is not due is recorded only if it triggers, or is far from the last.
static struct bh_error *take_sample(struct watch *watch, bool is_due)
{
	struct bh_poll poll = BH_LAST(watch->alarm.polls);
	struct bh_survey survey;
	bh_sampler_survey(&watch->sampler, watch->alarm.is_rising, &survey);
	survey.sample.time_ms = bh_journal_time_ms(&watch->watcher->journal, poll.time_ns);
	survey.sample.rss_bytes = poll.rss_bytes;
	// What was read of a node that ended meanwhile has holes.
	struct bh_error *error =
		bh_fate_rss_bytes(&watch->fate) ? judge(watch, &survey, is_due) : NULL;
	bh_survey_deinit(&survey);
	return error ? error : look_for_dump(watch);
}

// Goes on with the pass until it is done, or the work has taken that long.
static struct bh_error *scan(struct watch *watch, uint64_t most_ns)
{
	uint64_t began_ns = work_ns();
	struct bh_error *error = NULL;
	do
		error = bh_sampler_step(&watch->sampler, watch->alarm.is_rising);
	while (!error && !bh_scan_is_done(&watch->sampler.scan) && work_ns() - began_ns < most_ns);
	return error;
}

static uint64_t quiet_interval(const struct bh_watch_plan *plan, uint64_t cost_ns)
{
	return plan->every_ns ? bh_max(plan->every_ns, cost_ns * RISING_REST)
			      : bh_max(DEFAULT_EVERY, cost_ns * QUIET_REST);
}

static struct bh_error *work_quietly(struct watch *watch, uint64_t now)
{
	uint64_t began_ns = work_ns();
	bool is_between = bh_scan_is_done(&watch->sampler.scan);
	bool is_due = now >= watch->sample_ns;
	bool is_stepping = now >= watch->step_ns && (!is_between || now >= watch->pass_ns);
	if (is_stepping) {
		watch->pass_ns = is_between ? now + QUIET_PASS_INTERVAL : watch->pass_ns;
		BH_TRY(scan(watch, QUIET_SLICE));
	}
	uint64_t scanned_ns = work_ns();
	if (is_due || (is_stepping && bh_scan_is_done(&watch->sampler.scan)))
		BH_TRY(take_sample(watch, is_due));
	if (is_due)
		watch->sample_ns =
			now + quiet_interval(watch->watcher->plan, work_ns() - scanned_ns);
	if (is_stepping)
		watch->step_ns = bh_max(watch->step_ns, now - POLL_INTERVAL) +
				 ((is_due ? scanned_ns : work_ns()) - began_ns) * QUIET_REST;
	return NULL;
}

static struct bh_error *work_at_once(struct watch *watch, uint64_t now)
{
	uint64_t began_ns = work_ns();
	bh_sampler_restart(&watch->sampler);
	BH_TRY(scan(watch, UINT64_MAX));
	BH_TRY(take_sample(watch, true));
	uint64_t every_ns = watch->watcher->plan->every_ns;
	uint64_t interval = every_ns ? bh_min(every_ns, RISING_INTERVAL) : RISING_INTERVAL;
	watch->sample_ns = now + bh_max(interval, (work_ns() - began_ns) * RISING_REST);
	watch->pass_ns = now + QUIET_PASS_INTERVAL;
	return NULL;
}

static struct bh_error *tick(struct watch *watch, struct bh_poll poll)
{
	struct bh_alarm *alarm = &watch->alarm;
	bh_alarm_poll(alarm, poll);
	bool begins = alarm->is_rising && !watch->was_rising;
	bool is_urgent = begins || (alarm->is_steep && !watch->was_steep) || !watch->recorded_ns;
	watch->was_rising = alarm->is_rising;
	watch->was_steep = alarm->is_steep;
	if (begins || poll.rss_bytes > watch->high.rss_bytes + BH_MIB)
		watch->high = poll;
	if (begins)
		BH_TRY(record_poll(watch, alarm->foot));
	// A step is recorded from both ends, or it would seem to begin at the sample before.
	bool swings = !alarm->is_rising && is_swing(watch, poll);
	if (swings)
		BH_TRY(record_poll(watch, alarm->polls.at[bh_less(alarm->polls.count, 2)]));
	// A pass of this rise has found who grows, and another would only hold the trigger up.
	if (is_urgent && !begins && watch->recorded_ns &&
	    watch->sampler.standings.boards[BH_BY_GROWTH].count)
		BH_TRY(take_sample(watch, true));
	else if (is_urgent || (alarm->is_rising && poll.time_ns >= watch->sample_ns))
		BH_TRY(work_at_once(watch, poll.time_ns));
	else if (!alarm->is_rising)
		BH_TRY(work_quietly(watch, poll.time_ns));
	if (swings)
		BH_TRY(record_poll(watch, poll));
	bool is_level = !alarm->culprit || !alarm->is_rising ||
			poll.time_ns >= watch->high.time_ns + LEVEL_TIME;
	return bh_journal_tend(&watch->watcher->journal, is_level, poll.rss_bytes);
}

static struct bh_error *record_end(struct watch *watch)
{
	struct bh_watcher *watcher = watch->watcher;
	struct bh_journal *journal = &watcher->journal;
	uint64_t time_ms = bh_journal_time_ms(journal, bh_now_ns());
	struct bh_poll last =
		watch->alarm.polls.count
			? BH_LAST(watch->alarm.polls)
			: (struct bh_poll){0, bh_source_facts(watch->source)->rss_bytes};
	struct bh_ending ending = bh_fate_ending(&watch->fate);
	if (watch->dump_path && !ending.dump_path)
		ending.dump_path = watch->dump_path;
	BH_TRY(record_poll(watch, last));
	BH_TRY(bh_journal_event(
		journal, bh_end_event(time_ms, &ending, last.rss_bytes, watcher->plan->redacts)));
	return bh_journal_settle(journal, "the node ended first");
}

static struct bh_error *record_stop(struct watch *watch)
{
	struct bh_journal *journal = &watch->watcher->journal;
	BH_TRY(bh_journal_settle(journal, "the recorder was stopped"));
	if (watch->alarm.polls.count)
		BH_TRY(record_poll(watch, BH_LAST(watch->alarm.polls)));
	json_t *event = bh_event_create("end", bh_journal_time_ms(journal, bh_now_ns()),
					bh_format("the recorder stopped, with the node running"));
	json_object_set_new(event, "cause", json_string("stopped"));
	return bh_journal_event(journal, event);
}

// A node that is ending explains any read that failed, and takes a moment to be gone.
static bool is_ending(struct watch *watch)
{
	bh_fate_sleep(&watch->fate, POLL_INTERVAL);
	return !bh_fate_rss_bytes(&watch->fate);
}

static struct bh_error *record(struct watch *watch)
{
	struct bh_watcher *watcher = watch->watcher;
	BH_TRY(bh_journal_begin(&watcher->journal, watch->source));
	while (!bh_watcher_is_cancelled(watcher) &&
	       (bh_now_ns() < watcher->end_ns || !watch->recorded_ns ||
		bh_journal_is_busy(&watcher->journal))) {
		uint64_t ticks = bh_procfs_now_ticks();
		struct bh_poll poll = {bh_now_ns(), bh_fate_rss_bytes(&watch->fate)};
		if (!poll.rss_bytes)
			return record_end(watch);
		watcher->awaited.since_ticks = ticks;
		struct bh_error *error = tick(watch, poll);
		if (error && (error->kind != BH_CORRUPT || !is_ending(watch)))
			return error;
		bh_error_destroy(error);
		uint64_t interval = watch->alarm.is_rising ? RISING_POLL_INTERVAL : POLL_INTERVAL;
		bh_fate_sleep(&watch->fate, bh_less(poll.time_ns + interval, bh_now_ns()));
	}
	watcher->end_ns = 0;
	return record_stop(watch);
}

// A successor has the node's name or, if that had none, its command line.
static void describe_successor(struct watch *watch)
{
	struct bh_awaited *awaited = &watch->watcher->awaited;
	struct bh_node *node = bh_source_node(watch->source);
	free(awaited->name);
	awaited->name = bh_is_distributed(node) ? bh_format("%s", watch->name) : NULL;
	awaited->command_line.count = 0;
	awaited->since_ticks = bh_procfs_now_ticks();
	bh_procfs_load(watch->fate.pid, "cmdline", &awaited->command_line);
}

struct bh_error *bh_watch_run(struct bh_watcher *watcher, struct bh_source *source, bool is_new)
{
	struct bh_bytes name = bh_plain_name(bh_source_node(source), (struct bh_style){0},
					     bh_source_node(source)->name);
	struct watch watch = {
		.watcher = watcher,
		.source = source,
		.name = bh_format("%.*s", (int)name.size, name.at),
		.sampler = {.source = source,
			    .scan = {.capture = bh_live_capture(source)},
			    .glancer = {.capture = bh_live_capture(source)}},
		.alarm = {.thresholds = watcher->plan->thresholds,
			  .settled_ns = is_new ? bh_now_ns() + BH_STARTING_MS * BH_MS : 0},
	};
	struct bh_error *error = bh_fate_init(&watch.fate, bh_live_capture(source)->live.pid);
	if (!error) {
		describe_successor(&watch);
		error = record(&watch);
	}
	struct bh_error *unpublished = publish(&watch, NULL);
	if (error)
		bh_error_destroy(unpublished);
	bh_alarm_deinit(&watch.alarm);
	bh_sampler_deinit(&watch.sampler);
	bh_fate_deinit(&watch.fate);
	free(watch.name);
	free(watch.dump_path);
	bh_source_destroy(source);
	return error ? error : unpublished;
}
