// The list of a recording's incidents, as rows.
#pragma once

#include "watch/incidents/ranking.h"

struct bh_occurrence_row {
	char *id;
	uint64_t time_ms, end_ms, rise_bytes, os_pid, snapshot_count;
	bh_term pid;
};

// An incident with its repeats. All but `summary` and the counts are of the one that is told.
struct bh_incident_row {
	char *id, *summary, *command;
	const char *kind, *death;
	uint64_t count, snapshot_count;
	uint64_t time_ms, end_ms, rise_bytes, rss_bytes;
	uint64_t run, os_pid;
	bh_term pid, name, table;
	const struct bh_site *frame;
	uint64_t growth_bytes_per_second, seconds_left;
	BH_VEC(struct bh_occurrence_row) repeats; // the latest, in order of time
};
typedef BH_VEC(struct bh_incident_row) bh_incident_rows;

// `flags` is shell text that their commands need.
void bh_list_incidents(bh_incident_rows *rows, struct bh_recording *recording,
		       const struct bh_ranking *ranking, struct bh_style style, const char *flags);
void bh_incident_rows_deinit(bh_incident_rows *rows);

// "a spike of 100 MiB in Shop.Reports.build/1"
void bh_say_incident(bh_text *out, struct bh_node *node, struct bh_style style,
		     const struct bh_incident *incident);
// "was killed by the OOM killer", of an `end` event.
void bh_say_death(bh_text *out, const struct bh_event *death);
