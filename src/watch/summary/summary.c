#include "watch/summary/summary.h"

#include "analysis/node/phrases.h"

#include <stdio.h>

#define DAY_MS (24 * 3600 * 1000)

struct bh_figure bh_summary_instant(const struct bh_summary *summary, uint64_t time_ms)
{
	const struct bh_run *run = summary->incident.run;
	return bh_show_instant(time_ms, run->samples.at[0].time_ms / DAY_MS !=
						BH_LAST(run->samples).time_ms / DAY_MS);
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
				 struct bh_style style, bool follows_node)
{
	*summary = (struct bh_summary){.style = style};
	struct bh_error *error = bh_recording_read(folder, &summary->recording);
	if (error)
		return bh_error_wrap(error, "%s", folder);
	bh_incident_init(&summary->incident, summary->recording);
	if (follows_node)
		summary->style.is_elixir = summary->incident.run->is_elixir;
	describe(summary);
	return NULL;
}

void bh_summary_deinit(struct bh_summary *summary)
{
	bh_findings_deinit(&summary->findings);
	bh_strings_deinit(&summary->lines);
	bh_strings_deinit(&summary->snapshots);
	free(summary->events.at);
	bh_incident_deinit(&summary->incident);
	bh_recording_destroy(summary->recording);
}
