#include "analysis/story/tell.h"

#include "analysis/phrases.h"
#include "analysis/story/growers.h"
#include "analysis/story/snapshots.h"

#define NAMED_RUNS 3

static void say_allocators(struct bh_story *story)
{
	const struct bh_episode *episode = &story->episode;
	bh_text line = {0};
	size_t count = 0;
	BH_EACH(allocator, episode->after->allocators) {
		uint64_t first = bh_sample_blocks(episode->before, allocator->name);
		uint64_t bytes = bh_less(bh_known(allocator->block_bytes), first);
		if (bytes < bh_max(BH_MIB, bh_rise_bytes(episode) / BH_MENTIONED_SHARE))
			continue;
		bh_text_add(&line, count++ ? "," : "What the VM had in use grew in");
		bh_say_from_to(&line, allocator->name, bh_show_size(first), true,
			       bh_show_size(allocator->block_bytes));
	}
	if (count) {
		BH_PUSH(line, '.');
		BH_PUSH(story->lines, bh_text_take(&line));
	}
}

static void say_rise(struct bh_story *story)
{
	const struct bh_episode *episode = &story->episode;
	uint64_t low = UINT64_MAX;
	uint64_t high = 0;
	for (size_t i = 0; i < episode->run->samples.count; i++) {
		low = bh_min(low, episode->run->samples.at[i].rss_bytes);
		high = bh_max(high, episode->run->samples.at[i].rss_bytes);
	}
	if (bh_rise_bytes(episode) < BH_NOTABLE_RISE) {
		BH_PUSH(story->lines, bh_format("Resident memory did not rise to speak of: it was "
						"between %s and %s.",
						bh_show_size(low).text, bh_show_size(high).text));
		return;
	}
	bool is_first = episode->onset == episode->run->samples.at;
	BH_PUSH(story->lines,
		bh_format("Growth %s %s: resident memory rose from %s to %s in %s.",
			  is_first ? "was under way when the samples begin, at" : "began at",
			  bh_story_instant(story, episode->onset->time_ms).text,
			  bh_show_size(episode->onset->rss_bytes).text,
			  bh_show_size(episode->peak->rss_bytes).text,
			  bh_show_span(bh_since_onset_ns(episode, episode->peak->time_ms)).text));
	if (episode->after)
		say_allocators(story);
}

static void say_other_runs(struct bh_story *story)
{
	const struct bh_recording *recording = story->recording;
	for (size_t i = bh_less(recording->runs.count, NAMED_RUNS); i < recording->runs.count;
	     i++) {
		const struct bh_run *run = &recording->runs.at[i];
		const struct bh_event *death = bh_run_death(run);
		const struct bh_sample *last = &BH_LAST(run->samples);
		BH_AUTO_FREE char *alive =
			bh_format("%s resident", bh_show_size(last->rss_bytes).text);
		if (run != story->episode.run)
			BH_PUSH(story->lines, bh_format("Run %zu (pid %d) was last seen at %s: %s.",
							i + 1, (int)run->os_pid,
							bh_show_instant(last->time_ms, true).text,
							death ? death->summary : alive));
	}
}

static void say_earlier_triggers(struct bh_story *story)
{
	const struct bh_event *last = NULL;
	uint64_t count = 0;
	BH_EACH(event, story->episode.run->events) {
		if (event->time_ms < story->episode.since_ms && !strcmp(event->kind, "trigger")) {
			last = event;
			count++;
		}
	}
	if (last)
		BH_PUSH(story->lines,
			bh_format("%s %s fired before this rise, the last at %s. Any snapshot from "
				  "then is a source of its own.",
				  bh_show_count(count).text,
				  bh_plural(count, "trigger", "triggers"),
				  bh_story_instant(story, last->time_ms).text));
}

static int compare_events(const void *a, const void *b)
{
	return bh_order(((const struct bh_event *)a)->time_ms,
			((const struct bh_event *)b)->time_ms);
}

static void narrate(struct bh_story *story)
{
	const struct bh_episode *episode = &story->episode;
	say_rise(story);
	BH_EACH(event, episode->run->events) {
		if (event->time_ms >= episode->since_ms)
			BH_PUSH(story->events, *event);
	}
	BH_SORT(story->events, compare_events);
	say_earlier_triggers(story);
	say_other_runs(story);
	bool has_end = false;
	BH_EACH(event, story->events)
		has_end |= !strcmp(event->kind, "end") &&
			   event->time_ms >= BH_LAST(episode->run->samples).time_ms;
	if (!has_end)
		BH_PUSH(story->lines,
			bh_format("The recording has no end: the recorder still runs, or "
				  "was killed or ran out of disk."));
}

void bh_story_tell(struct bh_story *story, const struct bh_options *options)
{
	narrate(story);
	bh_story_blame(story);
	if (story->episode.onset)
		bh_story_read_snapshots(story, options);
	story->problem_count = bh_findings_rank(&story->findings);
}
