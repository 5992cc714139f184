// What a recorder's folder has to tell: the samples say who grew and where, and the snapshots, if
// there are any, what it held.
#pragma once

#include "analysis/diagnosis/finding.h"
#include "source/source.h"
#include "watch/summary/incident.h"

struct bh_summary {
	struct bh_recording *recording;
	struct bh_incident incident; // its `run` is the one that is told of
	struct bh_description about; // its node spells the pids and frames of all that is here
	struct bh_style style;

	bh_strings lines;               // the summary in a few sentences
	BH_VEC(struct bh_event) events; // of the run, from the onset on
	bh_strings snapshots;           // the paths of those that were read
	bh_findings findings;           // problems first, then by size
	uint64_t problem_count;
};

// Reads the samples; summary/tell.h fills in the rest. With `follows_node`, the style's syntax is
// replaced by the one that the node's code suggests.
struct bh_error *bh_summary_init(struct bh_summary *summary, const char *folder,
				 struct bh_style style, bool follows_node);
void bh_summary_deinit(struct bh_summary *summary);

// With the date, if the run has more than one.
struct bh_figure bh_summary_instant(const struct bh_summary *summary, uint64_t time_ms);
