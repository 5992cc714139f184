#include "watch/summary/summary.h"

#include "analysis/node/phrases.h"

#include <stdio.h>

#define DAY_MS (24 * 3600 * 1000)

struct bh_figure bh_summary_instant(const struct bh_summary *summary, uint64_t time_ms)
{
	const struct bh_recording *recording = summary->recording;
	uint64_t first_ms = recording->runs.at->samples.at->time_ms;
	uint64_t last_ms = BH_LAST(BH_LAST(recording->runs).samples).time_ms;
	return bh_show_instant(time_ms, first_ms / DAY_MS != last_ms / DAY_MS);
}

static void describe(struct bh_summary *summary)
{
	const struct bh_run *run = summary->incident.run;
	const struct bh_sample *sample =
		summary->incident.top ? summary->incident.top : &BH_LAST(run->samples);
	const struct bh_recording *recording = summary->recording;
	struct bh_node *node = &summary->recording->names.node;
	node->name = run->name;
	node->release = (unsigned)bh_known(run->otp_release);
	summary->about = (struct bh_description){
		.kind = bh_input_names[BH_RECORDING].key,
		.argument = recording->folder,
		.node = node,
		.node_name = run->name ? bh_plain_name(node, summary->style, run->name).at : NULL,
		.otp_release = node->release,
		.is_complete = !recording->warnings.count,
		.facts = {.os_pid = run->os_pid,
			  .rss_bytes = sample->rss_bytes,
			  .taken_at = sample->time_ms / 1000,
			  .is_elixir = run->is_elixir,
			  .is_redacted =
				  recording->snapshots.count &&
				  !bh_folder_find_data(recording->folder, &recording->snapshots)},
		.warnings = &recording->warnings,
	};
	snprintf(summary->about.facts.erts, sizeof(summary->about.facts.erts), "%s", run->erts);
}

struct bh_error *bh_summary_init(struct bh_summary *summary, const char *folder,
				 struct bh_incident_choice choice, struct bh_style style,
				 bool follows_node)
{
	*summary = (struct bh_summary){.overview = bh_alloc(1, sizeof(*summary->overview)),
				       .style = style};
	struct bh_error *error = bh_recording_read(folder, BH_WHOLE_SAMPLES, &summary->recording);
	if (error)
		return bh_error_wrap(error, "%s", folder);
	struct bh_overview *overview = summary->overview;
	struct bh_ranking *ranking = &overview->ranking;
	const char *id = choice.id;
	uint64_t last_ms = BH_LAST(BH_LAST(summary->recording->runs).samples).time_ms;
	overview->since_ms = choice.since_ns ? bh_less(last_ms, choice.since_ns / BH_MS) : 0;
	overview->flags =
		choice.since_ns ? bh_format(" --since %.15gs", (double)choice.since_ns / BH_SECOND)
				: bh_format("%s", "");
	bh_ranking_init(ranking, summary->recording, overview->since_ms);
	const struct bh_repeats *group = NULL;
	const struct bh_incident *incident = &(struct bh_incident){
		.run = &BH_LAST(summary->recording->runs), .seconds_left = BH_UNKNOWN};
	if (id || ranking->groups.count)
		error = bh_ranking_choose(ranking, id ? id : "1", &group, &incident);
	if (error)
		return error->kind == BH_USAGE ? error : bh_error_wrap(error, "%s", folder);
	summary->incident = *incident;
	if (follows_node)
		summary->style.is_elixir = incident->run->is_elixir;
	describe(summary);
	bh_list_incidents(&summary->overview->rows, summary->recording, ranking, summary->style,
			  overview->flags);
	if (group) {
		summary->row = &summary->overview->rows.at[group - ranking->groups.at];
		summary->id = bh_format("%s%s", summary->row->id, id ? id + strcspn(id, ".") : "");
	}
	return NULL;
}

struct bh_summary *bh_summary_add_aside(struct bh_summary *summary, size_t index)
{
	struct bh_overview *overview = summary->overview;
	struct bh_summary *aside = bh_alloc(1, sizeof(*aside));
	*aside = (struct bh_summary){.recording = summary->recording,
				     .overview = overview,
				     .row = &overview->rows.at[index],
				     .id = bh_format("%s", overview->rows.at[index].id),
				     .incident = *overview->ranking.groups.at[index].told,
				     .style = summary->style,
				     .is_aside = true};
	describe(aside);
	summary->about.node->name = summary->incident.run->name;
	summary->about.node->release = summary->about.otp_release;
	BH_PUSH(summary->asides, aside);
	return aside;
}

static void free_own(struct bh_summary *summary)
{
	bh_findings_deinit(&summary->findings);
	bh_strings_deinit(&summary->lines);
	bh_strings_deinit(&summary->snapshots);
	free(summary->events.at);
	free(summary->id);
}

void bh_summary_deinit(struct bh_summary *summary)
{
	BH_EACH(aside, summary->asides) {
		free_own(*aside);
		free(*aside);
	}
	free(summary->asides.at);
	free_own(summary);
	bh_incident_rows_deinit(&summary->overview->rows);
	bh_ranking_deinit(&summary->overview->ranking);
	free(summary->overview->flags);
	free(summary->overview);
	bh_recording_destroy(summary->recording);
}
