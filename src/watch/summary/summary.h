// What a recorder's folder has to tell: its incidents, and one of them in full. The samples say who
// grew and where, and the snapshots, if there are any, what it held.
#pragma once

#include "analysis/diagnosis/finding.h"
#include "source/source.h"
#include "watch/summary/listing.h"

struct bh_incident_choice {
	const char *id;    // or NULL for the worst
	uint64_t since_ns; // before the last sample; 0 for all
};

// What the summaries of one folder share.
struct bh_overview {
	struct bh_ranking ranking;
	bh_incident_rows rows; // one for each of its groups
	uint64_t since_ms;     // what was over by then is left out
	char *flags;           // that have another command number the incidents alike
};

struct bh_summary {
	struct bh_recording *recording;
	struct bh_overview *overview;
	const struct bh_incident_row *row; // of the incident that is told of; NULL if there is none
	char *id;                          // of that
	struct bh_incident incident;       // borrowed; it has a `run` even if nothing happened
	struct bh_description about; // its node spells the pids and frames of all that is here
	struct bh_style style;
	bool is_aside; // it borrows the recording and the overview, and reads no more than it must

	bh_strings lines;                   // the summary in a few sentences
	BH_VEC(struct bh_event) events;     // of the incident
	bh_strings snapshots;               // the paths of those that were read
	bh_findings findings;               // problems first, then by size
	BH_VEC(struct bh_summary *) asides; // of other incidents
};

// Reads the samples; summary/tell.h fills in the rest. With `follows_node`, the style's syntax is
// replaced by the one that the node's code suggests.
struct bh_error *bh_summary_init(struct bh_summary *summary, const char *folder,
				 struct bh_incident_choice choice, struct bh_style style,
				 bool follows_node);
// One more of the same folder, of the incident in that row of the overview. The first owns it.
struct bh_summary *bh_summary_add_aside(struct bh_summary *summary, size_t index);
void bh_summary_deinit(struct bh_summary *summary);

// With the date, if the recording has more than one.
struct bh_figure bh_summary_instant(const struct bh_summary *summary, uint64_t time_ms);
