// The findings that the user asked for, by their size and by what they are about.
#pragma once

#include "analysis/diagnosis/finding.h"
#include "analysis/node/reading.h"

typedef BH_VEC(const char *) bh_choices; // kinds, causes, processes, tables and applications

struct bh_finding_selection {
	uint64_t threshold_bytes; // or 0
	bh_choices only, ignored;
};

// Whether the word names a kind, a cause, or something in the node. `reading` is NULL for a source
// that lists no processes.
bool bh_names_something(const char *word, const bh_findings *findings, struct bh_reading *reading);
// Drops the other findings, and returns their number.
uint64_t bh_select(bh_findings *findings, const struct bh_finding_selection *selection,
		   struct bh_reading *reading);
