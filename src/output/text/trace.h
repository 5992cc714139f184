// A trace as text, an event at a time. The events may come from a file, so any key may be missing.
#pragma once

#include "output/text/page.h"

#include <jansson.h>

struct bh_trace_report {
	struct bh_page page;
	const char *syntax; // "erlang" or "elixir"; with NULL, each module is written in its own
	const char *last_kind;
	bool is_launched; // the trace began as its VM did
};

void bh_report_event(struct bh_trace_report *report, const json_t *event);
