#include "watch/summary/tell.h"

#include "analysis/diagnosis/growth/growth.h"
#include "analysis/node/phrases.h"
#include "watch/incidents/culprits.h"
#include "watch/incidents/death.h"
#include "watch/summary/growers.h"
#include "watch/summary/snapshots.h"

#define NAMED_RUNS 3
#define MOST_VIEWS 8
#define DURING_MS 2000
#define LEVEL_MS BH_AFTERMATH_MS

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

static void say_level(struct bh_summary *summary)
{
	const struct bh_incident *incident = &summary->incident;
	const struct bh_sample *last =
		incident->top ? incident->top : &BH_LAST(incident->run->samples);
	uint64_t since_ms =
		summary->row ? bh_less(last->time_ms, LEVEL_MS) : summary->overview->since_ms;
	uint64_t low = last->rss_bytes;
	uint64_t high = low;
	const struct bh_sample *first = last;
	while (first > incident->run->samples.at && first[-1].time_ms >= since_ms) {
		low = bh_min(low, (--first)->rss_bytes);
		high = bh_max(high, first->rss_bytes);
	}
	bh_text line = {0};
	bh_text_add(&line, "Resident memory did not rise to speak of");
	if (first > incident->run->samples.at || last < &BH_LAST(incident->run->samples))
		bh_text_printf(&line, " from %s to %s", bh_summary_instant(summary, since_ms).text,
			       bh_summary_instant(summary, last->time_ms).text);
	bh_text_printf(&line, ": it was between %s and %s.", bh_show_size(low).text,
		       bh_show_size(high).text);
	BH_PUSH(summary->lines, bh_text_take(&line));
}

static void say_rise(struct bh_summary *summary)
{
	const struct bh_incident *incident = &summary->incident;
	bool is_first = incident->onset == incident->run->samples.at;
	bh_strings_add(&summary->lines, "Growth %s %s: %s from %s to %s in %s.",
		       is_first ? "was under way when the samples begin, at" : "began at",
		       bh_summary_instant(summary, incident->onset->time_ms).text,
		       incident->form == BH_LEAK ? "the floor of resident memory rose steadily"
						 : "resident memory rose",
		       bh_show_size(incident->onset->rss_bytes).text,
		       bh_show_size(incident->top->rss_bytes).text,
		       bh_show_span(bh_since_onset_ns(incident, incident->peak->time_ms)).text);
}

static void say_pace(struct bh_summary *summary)
{
	const struct bh_incident *leak = &summary->incident;
	bh_text line = {0};
	bh_text_add(&line, leak->has_changed_pace ? "In the second half of that time it rose by "
						  : "That is ");
	bh_say_pace(&line, leak->bytes_per_second);
	bool has_run_on = leak->run == &BH_LAST(summary->recording->runs) && !bh_run_end(leak->run);
	if (leak->seconds_left != BH_UNKNOWN)
		bh_text_printf(
			&line,
			". At that pace the node runs out of memory %s after the last sample, "
			"at about %.16s UTC: it had %s of room, under a limit of %s",
			bh_show_span(leak->seconds_left * BH_SECOND).text,
			bh_show_instant(leak->active_ms + leak->seconds_left * 1000, true).text,
			bh_show_size(leak->after->room_bytes).text,
			bh_show_size(leak->after->limit_bytes).text);
	else if (has_run_on && leak->after && leak->after->room_bytes != BH_UNKNOWN)
		bh_text_add(&line, ". At that pace the node has room for over ten years");
	else if (has_run_on)
		bh_text_add(&line, ". The time left is unknown: the samples have no limit");
	BH_PUSH(line, '.');
	BH_PUSH(summary->lines, bh_text_take(&line));
}

// It gives the order of things, and no cause: only the OOM killer says why it kills.
static void say_death(struct bh_summary *summary)
{
	const struct bh_incident *incident = &summary->incident;
	uint64_t age_ms = bh_less(incident->death->time_ms, incident->active_ms);
	bool stands = bh_still_stands(incident);
	bh_text line = {0};
	bh_text_add(&line, "The node ");
	bh_say_death(&line, incident->death);
	bh_text_printf(&line, " at %s", bh_summary_instant(summary, incident->death->time_ms).text);
	if (incident->onset) {
		if (stands && age_ms <= DURING_MS)
			bh_text_add(&line, ", during ");
		else
			bh_text_printf(&line, ", %s after ", bh_show_span(age_ms * BH_MS).text);
		bh_say_incident(&line, summary->about.node, summary->style, incident);
		bh_text_add(&line,
			    stands || incident->form == BH_NO_RISE ? "" : ", which had passed");
	}
	BH_PUSH(line, '.');
	BH_PUSH(summary->lines, bh_text_take(&line));
}

static void say_repeats(struct bh_summary *summary)
{
	const struct bh_incident_row *row = summary->row;
	const struct bh_repeats *group =
		&summary->overview->ranking.groups.at[row - summary->overview->rows.at];
	size_t at = 0;
	while (group->members.at[at]->run != summary->incident.run ||
	       group->members.at[at]->onset != summary->incident.onset)
		at++;
	bh_strings_add(
		&summary->lines,
		"It happened %s times between %s and %s: %s. This is %s.%zu; --incident %s.1 to "
		"%s.%zu show each one.",
		bh_show_count(row->count).text,
		bh_summary_instant(summary, group->members.at[0]->since_ms).text,
		bh_summary_instant(summary, BH_LAST(group->members)->active_ms).text, row->summary,
		row->id, at + 1, row->id, row->id, group->members.count);
}

// The last spike may come within the cool-down of another, or be too quick for its save.
static void say_saved_twin(struct bh_summary *summary)
{
	const struct bh_ranking *ranking = &summary->overview->ranking;
	for (size_t i = 0; i < ranking->groups.count; i++) {
		const struct bh_incident *other = ranking->groups.at[i].told;
		if (other->snapshots.count && other->growers.count &&
		    bh_is_same_culprit(other->growers.at, summary->incident.growers.at)) {
			bh_strings_add(&summary->lines,
				       "This one has no snapshot. Incident %zu had a like culprit, "
				       "and has: %s",
				       i + 1, summary->overview->rows.at[i].command);
			return;
		}
	}
}

static void say_other_runs(struct bh_summary *summary)
{
	const struct bh_recording *recording = summary->recording;
	for (size_t i = bh_less(recording->runs.count, NAMED_RUNS); i < recording->runs.count;
	     i++) {
		const struct bh_run *run = &recording->runs.at[i];
		const struct bh_event *death = bh_run_end(run);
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

static bool has_end(const struct bh_run *run)
{
	BH_EACH(event, run->events) {
		if (!strcmp(event->kind, "end") && event->time_ms >= BH_LAST(run->samples).time_ms)
			return true;
	}
	return false;
}

static void narrate(struct bh_summary *summary)
{
	const struct bh_incident *incident = &summary->incident;
	if (incident->death)
		say_death(summary);
	if (incident->form == BH_NO_RISE)
		say_level(summary);
	else
		say_rise(summary);
	if (incident->form == BH_LEAK)
		say_pace(summary);
	if (incident->form != BH_NO_RISE && incident->after)
		say_allocators(summary);
	if (summary->row && summary->row->count > 1)
		say_repeats(summary);
	if (incident->growers.count && !incident->snapshots.count)
		say_saved_twin(summary);
	const struct bh_ranking *ranking = &summary->overview->ranking;
	size_t older_count = ranking->all.count - ranking->ordered.count;
	if (older_count)
		bh_strings_add(
			&summary->lines, "--since leaves out %s.",
			bh_show_many(older_count, "earlier incident", "earlier incidents").text);
	say_other_runs(summary);
	if (!has_end(incident->run))
		bh_strings_add(
			&summary->lines,
			incident->run == &BH_LAST(summary->recording->runs)
				? "The recording has no end: the recorder still runs, or was "
				  "killed or ran out of disk."
				: "This run has no end: the recorder was killed or ran out of "
				  "disk.");
}

static void gather_events(struct bh_summary *summary)
{
	BH_EACH(event, summary->incident.events)
		BH_PUSH(summary->events, **event);
	BH_EACH(event, summary->incident.run->events) {
		if (!summary->row && event->time_ms >= summary->overview->since_ms)
			BH_PUSH(summary->events, *event);
	}
}

// One that had grown more may have ended before the node did.
static void put_culprit_first(struct bh_summary *summary)
{
	bh_term pid = bh_culprit_pid(&summary->incident);
	BH_EACH(finding, summary->findings) {
		if (!pid || finding->pid != pid || finding->table || finding->grade != BH_PROBLEM)
			continue;
		struct bh_finding culprit = *finding;
		memmove(summary->findings.at + 1, summary->findings.at,
			(size_t)(finding - summary->findings.at) * sizeof(culprit));
		summary->findings.at[0] = culprit;
		return;
	}
}

void bh_summary_tell(struct bh_summary *summary, const struct bh_options *options)
{
	narrate(summary);
	gather_events(summary);
	bh_summary_blame(summary);
	if (summary->incident.onset)
		bh_summary_read_snapshots(summary, options);
	bh_findings_rank(&summary->findings);
	if (summary->incident.death)
		put_culprit_first(summary);
}

void bh_summary_tell_others(struct bh_summary *summary, const struct bh_options *options)
{
	for (size_t i = 0; i < bh_min(summary->overview->rows.count, MOST_VIEWS); i++) {
		if (strcmp(summary->overview->rows.at[i].id, summary->id) != 0)
			bh_summary_tell(bh_summary_add_aside(summary, i), options);
	}
}
