#include "watch/summary/listing.h"

#include "analysis/diagnosis/finding.h"
#include "analysis/node/phrases.h"

#include <signal.h>

#define MOST_REPEATS 100

// A pid is left out where it stands for several.
static void say_process(bh_text *out, struct bh_node *node, struct bh_style style,
			const struct bh_sampled_process *process, bool are_many)
{
	if (are_many && process->name) {
		bh_put_name(out, node, style, process->name);
	} else if (are_many && process->initial_call) {
		bh_text_add(out, "processes of ");
		bh_say_function(out, node, style, process->initial_call);
	} else {
		bh_say_sampled(out, node, style, process);
	}
}

static void say_culprit(bh_text *out, struct bh_node *node, struct bh_style style,
			const struct bh_incident *incident, bool are_many)
{
	if (!incident->growers.count)
		return;
	const struct bh_grower *culprit = incident->growers.at;
	bh_text_add(out, culprit->table           ? " in table "
			 : bh_is_backlog(culprit) ? " in the mailbox of "
						  : " in ");
	if (culprit->table)
		bh_put_name(out, node, style, culprit->table->name);
	else if (culprit->own_frame && incident->form == BH_SPIKE && !bh_is_backlog(culprit))
		bh_say_function(out, node, style, culprit->own_frame);
	else
		say_process(out, node, style, culprit->process, are_many);
}

static const char *const nouns[][3] = {
	[BH_NO_RISE] = {"trigger", "a trigger", "triggers"},
	[BH_SPIKE] = {"spike", "a spike", "spikes"},
	[BH_SLOW_RISE] = {"rise", "a slow rise", "slow rises"},
	[BH_LEAK] = {"leak", "steady growth", "runs of steady growth"},
};

void bh_say_incident(bh_text *out, struct bh_node *node, struct bh_style style,
		     const struct bh_incident *incident)
{
	bh_text_add(out, nouns[incident->form][1]);
	if (incident->form != BH_NO_RISE)
		bh_text_printf(out, " of %s", bh_show_size(bh_rise_bytes(incident)).text);
	else if (incident->trigger && incident->trigger->cause)
		bh_text_printf(out, " (%s)", incident->trigger->cause);
	say_culprit(out, node, style, incident, false);
}

void bh_say_death(bh_text *out, const struct bh_event *death)
{
	const char *name = death->signal < NSIG ? sigabbrev_np((int)death->signal) : NULL;
	if (!strcmp(death->cause, "oom"))
		bh_text_add(out, "was killed by the OOM killer");
	else if (death->has_dump && death->signal != SIGKILL)
		bh_text_add(out, "crashed");
	else if (!strcmp(death->cause, "signal"))
		bh_text_printf(out, "was killed%s%s", name ? " by SIG" : "", name ? name : "");
	else if (death->status != BH_UNKNOWN)
		bh_text_printf(out, "exited with status %s", bh_show_count(death->status).text);
	else
		bh_text_add(out, "ended");
}

static char *make_summary(struct bh_node *node, struct bh_style style,
			  const struct bh_repeats *group)
{
	const struct bh_incident *worst = group->worst;
	size_t count = group->members.count;
	bh_text out = {0};
	if (worst->death) {
		bh_text_add(&out, "the node ");
		bh_say_death(&out, worst->death);
		if (count > 1)
			bh_text_printf(&out, " %s times", bh_show_count(count).text);
		bh_text_add(&out, worst->onset ? ", after " : ", with no rise before it");
	}
	if (worst->onset && count == 1) {
		bh_say_incident(&out, node, style, worst);
	} else if (worst->onset) {
		uint64_t most = 0;
		BH_EACH(member, group->members)
			most = bh_max(most, bh_rise_bytes(*member));
		if (!worst->death)
			bh_text_printf(&out, "%s ", bh_show_count(count).text);
		bh_text_add(&out, nouns[worst->form][2]);
		say_culprit(&out, node, style, worst, true);
		if (worst->form != BH_NO_RISE)
			bh_text_printf(&out, ", of up to %s", bh_show_size(most).text);
	}
	if (worst->is_starting && !worst->death)
		bh_text_add(&out, ", as the node started");
	if (worst->is_near_limit && !worst->death)
		bh_text_add(&out, ", near the limit");
	if (worst->seconds_left != BH_UNKNOWN)
		bh_text_printf(&out, "; %s left",
			       bh_show_span(worst->seconds_left * BH_SECOND).text);
	return bh_text_take(&out);
}

static struct bh_occurrence_row make_repeat(const struct bh_incident *incident)
{
	return (struct bh_occurrence_row){
		.time_ms = incident->form == BH_NO_RISE ? incident->since_ms
							: incident->onset->time_ms,
		.end_ms = bh_incident_end_ms(incident),
		.rise_bytes = incident->form == BH_NO_RISE ? BH_UNKNOWN : bh_rise_bytes(incident),
		.os_pid = incident->run->os_pid,
		.snapshot_count = incident->snapshots.count,
		.pid = bh_culprit_pid(incident)};
}

static char *make_command(const char *folder, struct bh_style style, const char *id,
			  const char *flags)
{
	struct bh_finding holder = {0};
	BH_AUTO_FREE char *rest = bh_format("%s --incident %s", flags, id);
	bh_set_command(&holder, style, "why", folder, rest);
	return holder.command;
}

static struct bh_incident_row make_row(struct bh_recording *recording, struct bh_style style,
				       const struct bh_repeats *group, size_t number,
				       const char *flags)
{
	const struct bh_incident *told = group->told;
	const struct bh_grower *culprit = told->growers.count ? told->growers.at : NULL;
	struct bh_occurrence_row own = make_repeat(told);
	struct bh_incident_row row = {
		.id = bh_format("%zu", number),
		.summary = make_summary(&recording->names.node, style, group),
		.kind = told->death ? "death" : nouns[told->form][0],
		.death = told->death ? told->death->summary : NULL,
		.count = group->members.count,
		.time_ms = own.time_ms,
		.end_ms = own.end_ms,
		.rise_bytes = own.rise_bytes,
		.rss_bytes = (told->top ? told->top : &BH_LAST(told->run->samples))->rss_bytes,
		.run = (uint64_t)(told->run - recording->runs.at) + 1,
		.os_pid = own.os_pid,
		.pid = own.pid,
		.name = culprit && culprit->process ? culprit->process->name : BH_NONE,
		.table = culprit && culprit->table ? culprit->table->name : BH_NONE,
		.frame = !culprit             ? NULL
			 : culprit->own_frame ? culprit->own_frame
					      : culprit->frame,
		.growth_bytes_per_second =
			told->form == BH_LEAK ? (uint64_t)told->bytes_per_second : BH_UNKNOWN,
		.seconds_left = told->seconds_left};
	row.command = make_command(recording->folder, style, row.id, flags);
	for (size_t i = 0; i < group->members.count; i++) {
		struct bh_occurrence_row repeat = make_repeat(group->members.at[i]);
		row.snapshot_count += repeat.snapshot_count;
		if (i + MOST_REPEATS < group->members.count)
			continue;
		repeat.id = bh_format("%zu.%zu", number, i + 1);
		BH_PUSH(row.repeats, repeat);
	}
	return row;
}

void bh_list_incidents(bh_incident_rows *rows, struct bh_recording *recording,
		       const struct bh_ranking *ranking, struct bh_style style, const char *flags)
{
	for (size_t i = 0; i < ranking->groups.count; i++)
		BH_PUSH(*rows, make_row(recording, style, &ranking->groups.at[i], i + 1, flags));
}

void bh_incident_rows_deinit(bh_incident_rows *rows)
{
	BH_EACH(row, *rows) {
		BH_EACH(repeat, row->repeats)
			free(repeat->id);
		free(row->repeats.at);
		free(row->id);
		free(row->summary);
		free(row->command);
	}
	free(rows->at);
}
