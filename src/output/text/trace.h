// A trace as text, an event at a time. The events may come from a file, so any key may be missing.
#pragma once

#include "output/text/folding.h"
#include "output/text/page.h"

#include <jansson.h>

struct bh_trace_report {
	struct bh_page page;
	const char *syntax; // "erlang" or "elixir"; with NULL, each module is written in its own
	const char *last_kind;
	bool is_launched; // the trace began as its VM did
	bool folds_repeats;
	struct bh_folds folds;
};

void bh_report_event(struct bh_trace_report *report, json_t *event);
// Prints the repeats that have waited long enough by this time of the trace; with UINT64_MAX, all.
void bh_report_repeats(struct bh_trace_report *report, uint64_t time_ms);
void bh_trace_report_deinit(struct bh_trace_report *report);
