#include "watch/summary/tell.h"

#include "analysis/node/phrases.h"
#include "watch/summary/growers.h"
#include "watch/summary/snapshots.h"

#define NAMED_RUNS 3

static void say_allocators(struct bh_summary *summary)
{
	const struct bh_incident *incident = &summary->incident;
	bh_text line = {0};
	size_t count = 0;
	BH_EACH(allocator, incident->after->allocators) {
		uint64_t first = bh_sample_blocks(incident->before, allocator->name);
		uint64_t bytes = bh_less(bh_known(allocator->block_bytes), first);
		if (bytes < bh_max(BH_MIB, bh_rise_bytes(incident) / BH_MENTIONED_SHARE))
			continue;
		bh_text_add(&line, count++ ? "," : "What the VM had in use grew in");
		bh_say_from_to(&line, allocator->name, bh_show_size(first), true,
			       bh_show_size(allocator->block_bytes));
	}
	if (count) {
		BH_PUSH(line, '.');
		BH_PUSH(summary->lines, bh_text_take(&line));
	}
}

static void say_rise(struct bh_summary *summary)
{
	const struct bh_incident *incident = &summary->incident;
	uint64_t low = UINT64_MAX;
	uint64_t high = 0;
	for (size_t i = 0; i < incident->run->samples.count; i++) {
		low = bh_min(low, incident->run->samples.at[i].rss_bytes);
		high = bh_max(high, incident->run->samples.at[i].rss_bytes);
	}
	if (bh_rise_bytes(incident) < BH_NOTABLE_RISE) {
		bh_strings_add(
			&summary->lines,
			"Resident memory did not rise to speak of: it was between %s and %s.",
			bh_show_size(low).text, bh_show_size(high).text);
		return;
	}
	bool is_first = incident->onset == incident->run->samples.at;
	bh_strings_add(&summary->lines, "Growth %s %s: resident memory rose from %s to %s in %s.",
		       is_first ? "was under way when the samples begin, at" : "began at",
		       bh_summary_instant(summary, incident->onset->time_ms).text,
		       bh_show_size(incident->onset->rss_bytes).text,
		       bh_show_size(incident->top->rss_bytes).text,
		       bh_show_span(bh_since_onset_ns(incident, incident->peak->time_ms)).text);
	if (incident->after)
		say_allocators(summary);
}

static void say_other_runs(struct bh_summary *summary)
{
	const struct bh_recording *recording = summary->recording;
	for (size_t i = bh_less(recording->runs.count, NAMED_RUNS); i < recording->runs.count;
	     i++) {
		const struct bh_run *run = &recording->runs.at[i];
		const struct bh_event *death = bh_run_death(run);
		const struct bh_sample *last = &BH_LAST(run->samples);
		BH_AUTO_FREE char *alive =
			bh_format("%s resident", bh_show_size(last->rss_bytes).text);
		if (run != summary->incident.run)
			bh_strings_add(&summary->lines, "Run %zu (pid %d) was last seen at %s: %s.",
				       i + 1, (int)run->os_pid,
				       bh_show_instant(last->time_ms, true).text,
				       death ? death->summary : alive);
	}
}

static void say_earlier_triggers(struct bh_summary *summary)
{
	const struct bh_event *last = NULL;
	uint64_t count = 0;
	BH_EACH(event, summary->incident.run->events) {
		if (event->time_ms < summary->incident.since_ms &&
		    !strcmp(event->kind, "trigger")) {
			last = event;
			count++;
		}
	}
	if (last)
		bh_strings_add(&summary->lines,
			       "%s fired before this rise, the last at %s. Any snapshot from then "
			       "is a source of its own.",
			       bh_show_many(count, "trigger", "triggers").text,
			       bh_summary_instant(summary, last->time_ms).text);
}

static int compare_events(const void *a, const void *b)
{
	return bh_order(((const struct bh_event *)a)->time_ms,
			((const struct bh_event *)b)->time_ms);
}

static void narrate(struct bh_summary *summary)
{
	const struct bh_incident *incident = &summary->incident;
	say_rise(summary);
	BH_EACH(event, incident->run->events) {
		if (event->time_ms >= incident->since_ms)
			BH_PUSH(summary->events, *event);
	}
	BH_SORT(summary->events, compare_events);
	say_earlier_triggers(summary);
	say_other_runs(summary);
	bool has_end = false;
	BH_EACH(event, summary->events)
		has_end |= !strcmp(event->kind, "end") &&
			   event->time_ms >= BH_LAST(incident->run->samples).time_ms;
	if (!has_end)
		bh_strings_add(&summary->lines, "The recording has no end: the recorder still "
						"runs, or was killed or ran out of disk.");
}

void bh_summary_tell(struct bh_summary *summary, const struct bh_options *options)
{
	narrate(summary);
	bh_summary_blame(summary);
	if (summary->incident.onset)
		bh_summary_read_snapshots(summary, options);
	summary->problem_count = bh_findings_rank(&summary->findings);
}
