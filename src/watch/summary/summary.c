#include "watch/summary/summary.h"

#include "analysis/node/phrases.h"
#include "source/bare.h"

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
		summary->incident.peak ? summary->incident.peak : &BH_LAST(run->samples);
	struct bh_source *source = &summary->source;
	source->node = &summary->recording->names.node;
	source->node->name = run->name;
	source->node->release = (unsigned)bh_known(run->otp_release);
	source->facts = (struct bh_facts){.os_pid = run->os_pid,
					  .rss_bytes = sample->rss_bytes,
					  .taken_at = sample->time_ms / 1000,
					  .is_elixir = run->is_elixir};
	const bh_folder_files *snapshots = &summary->recording->snapshots;
	source->facts.is_redacted =
		snapshots->count && !bh_folder_find_data(summary->recording->folder, snapshots);
	snprintf(source->facts.erts, sizeof(source->facts.erts), "%s", run->erts);
	BH_EACH(warning, summary->recording->warnings)
		bh_source_warn(source, bh_format("%s", *warning));
	source->has_losses = summary->recording->warnings.count;
}

// The node of the source is the recording's.
static void destroy_source(struct bh_source *source)
{
	bh_recording_destroy(BH_CONTAINER(source, struct bh_summary, source)->recording);
}

struct bh_error *bh_summary_init(struct bh_summary *summary, const char *folder,
				 struct bh_style style, bool follows_node)
{
	static const struct bh_source_operations operations = {bh_refuse_sweep, bh_refuse_list,
							       bh_refuse_load, destroy_source};
	*summary = (struct bh_summary){.source = {.operations = &operations,
						  .kind = "recording",
						  .argument = bh_format("%s", folder),
						  .lock = PTHREAD_MUTEX_INITIALIZER},
				       .style = style};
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
	bh_source_destroy(&summary->source);
}
