// What a recorder's folder has to tell: the samples say who grew and where, and the snapshots, if
// there are any, what it held.
#pragma once

#include "analysis/episode.h"
#include "analysis/finding.h"
#include "source/source.h"

struct bh_story {
	struct bh_recording *recording;
	struct bh_episode episode; // its `run` is the one that is told of
	// For its facts and warnings, and its node, which spells the pids and frames of all that is
	// here. It has no processes to read.
	struct bh_source source;
	struct bh_style style;

	bh_strings lines;               // the story in a few sentences
	BH_VEC(struct bh_event) events; // of the run, from the onset on
	bh_strings snapshots;           // the paths of those that were read
	bh_findings findings;           // problems first, then by size
	uint64_t problem_count;
};

// Reads the samples; story/tell.h fills in the rest. With `follows_node`, the style's syntax is
// replaced by the one that the node's code suggests.
struct bh_error *bh_story_init(struct bh_story *story, const char *folder, struct bh_style style,
			       bool follows_node);
void bh_story_deinit(struct bh_story *story);

// With the date, if the run has more than one.
struct bh_figure bh_story_instant(const struct bh_story *story, uint64_t time_ms);
