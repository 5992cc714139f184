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
BH_ROW_KIND(event, "An [event](recording-format.md#lines) of a recording.");
#undef ROW
