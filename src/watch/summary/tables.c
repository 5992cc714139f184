#include "watch/summary/tables.h"

#include "watch/summary/summary.h"

#define ROW struct bh_sample
static const struct bh_column point_columns[] = {
	BH_COLUMN(time_ms, BH_NUMBER, "Unix time"),
	BH_COLUMN(rss_bytes, BH_SIZE, "", BH_OR_NULL),
};
BH_ROW_KIND(point, "The resident size at one sample of a recording.");
#undef ROW

#define ROW struct bh_event
static const struct bh_column event_columns[] = {
	BH_NAMED("event", kind, BH_TEXT, ""),        BH_COLUMN(time_ms, BH_NUMBER, "Unix time"),
	BH_COLUMN(cause, BH_TEXT, "", BH_OR_NULL),   BH_COLUMN(summary, BH_TEXT, ""),
	BH_COLUMN(pid, BH_PID_TEXT, "", BH_OR_NULL), BH_COLUMN(table, BH_TEXT, "", BH_OR_NULL),
	BH_COLUMN(file, BH_TEXT, "", BH_OR_NULL),
};
BH_ROW_KIND(event, "An [event](../internals/recording-format.md#lines) of a recording.");
#undef ROW

#define ROW struct bh_occurrence_row
static const struct bh_column occurrence_columns[] = {
	BH_COLUMN(id, BH_TEXT, "for `--incident`, such as `2.5`"),
	BH_COLUMN(time_ms, BH_NUMBER, "as for an incident"),
	BH_COLUMN(end_ms, BH_NUMBER, "as for an incident"),
	BH_COLUMN(rise_bytes, BH_SIZE, "as for an incident", BH_OR_NULL),
	BH_COLUMN(os_pid, BH_NUMBER, ""),
	BH_COLUMN(pid, BH_PID_TEXT, "", BH_OR_NULL),
	BH_COLUMN(snapshot_count, BH_NUMBER, ""),
};
BH_ROW_KIND(occurrence, "One of the times that an incident happened.");
#undef ROW

#define ROW struct bh_incident_row
static const struct bh_column incident_columns[] = {
	BH_COLUMN(id, BH_TEXT, "for `--incident`"),
	BH_COLUMN(kind, BH_TEXT, "`death`, `spike`, `rise`, `leak` or `trigger`"),
	BH_COLUMN(summary, BH_TEXT, "these cover all its repeats"),
	BH_COLUMN(count, BH_NUMBER, "these cover all its repeats"),
	BH_COLUMN(snapshot_count, BH_NUMBER, "these cover all its repeats"),
	BH_COLUMN(time_ms, BH_NUMBER, "the Unix time when it began"),
	BH_COLUMN(end_ms, BH_NUMBER, "the time of the death, or of the last growth or trigger"),
	BH_COLUMN(rise_bytes, BH_SIZE, "the rise of the resident size", BH_OR_NULL),
	BH_COLUMN(rss_bytes, BH_SIZE, "the resident size at its peak"),
	BH_COLUMN(run, BH_NUMBER, "the number of the node's run, starting at 1"),
	BH_COLUMN(os_pid, BH_NUMBER, ""),
	BH_COLUMN(pid, BH_PID_TEXT, "the culprit", BH_OR_NULL),
	BH_COLUMN(name, BH_ATOM_TEXT, "the culprit", BH_OR_NULL),
	BH_COLUMN(table, BH_ATOM_TEXT, "the culprit", BH_OR_NULL),
	BH_COLUMN(frame, BH_FRAME, "the frame in which the culprit grew", BH_OR_NULL),
	BH_COLUMN(death, BH_TEXT, "the sentence of the `end` event", BH_OR_NULL),
	BH_COLUMN(growth_bytes_per_second, BH_SIZE, "for a leak, how fast the floor rises",
		  BH_OR_NULL),
	BH_COLUMN(seconds_left, BH_NUMBER,
		  "the time from the last sample until a leak has used up the room", BH_OR_NULL),
	BH_COLUMN(command, BH_TEXT, "the command that describes it"),
	BH_COLUMN(repeats, BH_ROWS, "the latest 100, oldest first", .inner = &bh_occurrence_table),
};
BH_ROW_KIND(incident, "An [incident](../guides/watch.md#incidents) of a recording, with its "
		      "repeats. The figures are those of the repeat that `why` describes.");
#undef ROW
