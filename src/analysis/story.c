#include "analysis/story.h"

#include "analysis/phrases.h"
#include "source/bare.h"

#include <stdio.h>

#define DAY_MS (24 * 3600 * 1000)

struct bh_figure bh_story_instant(const struct bh_story *story, uint64_t time_ms)
{
	const struct bh_run *run = story->episode.run;
	return bh_show_instant(time_ms, run->samples.at[0].time_ms / DAY_MS !=
						BH_LAST(run->samples).time_ms / DAY_MS);
}

static void describe(struct bh_story *story)
{
	const struct bh_run *run = story->episode.run;
	const struct bh_sample *sample =
		story->episode.peak ? story->episode.peak : &BH_LAST(run->samples);
	struct bh_source *source = &story->source;
	source->node = &story->recording->names.node;
	source->node->name = run->name;
	source->node->release = (unsigned)bh_known(run->otp_release);
	source->facts = (struct bh_facts){.os_pid = run->os_pid,
					  .rss_bytes = sample->rss_bytes,
					  .taken_at = sample->time_ms / 1000,
					  .is_elixir = run->is_elixir};
	const bh_folder_files *snapshots = &story->recording->snapshots;
	source->facts.is_redacted =
		snapshots->count && !bh_folder_find_data(story->recording->folder, snapshots);
	snprintf(source->facts.erts, sizeof(source->facts.erts), "%s", run->erts);
	BH_EACH(warning, story->recording->warnings)
		bh_source_warn(source, bh_format("%s", *warning));
	source->has_losses = story->recording->warnings.count;
}

// The node of the source is the recording's.
static void destroy_source(struct bh_source *source)
{
	bh_recording_destroy(BH_CONTAINER(source, struct bh_story, source)->recording);
}

struct bh_error *bh_story_init(struct bh_story *story, const char *folder, struct bh_style style,
			       bool follows_node)
{
	static const struct bh_source_operations operations = {bh_refuse_sweep, bh_refuse_list,
							       bh_refuse_load, destroy_source};
	*story = (struct bh_story){.source = {.operations = &operations,
					      .kind = "recording",
					      .argument = bh_format("%s", folder),
					      .lock = PTHREAD_MUTEX_INITIALIZER},
				   .style = style};
	struct bh_error *error = bh_recording_read(folder, &story->recording);
	if (error)
		return bh_error_wrap(error, "%s", folder);
	bh_episode_init(&story->episode, story->recording);
	if (follows_node)
		story->style.is_elixir = story->episode.run->is_elixir;
	describe(story);
	return NULL;
}

void bh_story_deinit(struct bh_story *story)
{
	bh_findings_deinit(&story->findings);
	bh_strings_deinit(&story->lines);
	bh_strings_deinit(&story->snapshots);
	free(story->events.at);
	bh_episode_deinit(&story->episode);
	bh_source_destroy(&story->source);
}
