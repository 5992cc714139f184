// A running node as a source.
#pragma once

#include "erts/gauges.h"
#include "os/guard.h"
#include "source/capture/pages.h"
#include "source/landmarks.h"

struct bh_live_source {
	struct bh_source source;
	struct bh_capture capture;
	struct bh_records records;
	struct bh_landmarks landmarks;
	unsigned copy_count;

	// For the stores:
	struct bh_pages pages;
	struct bh_unit constants;
	struct bh_guard guard;
};

// Sets `*source` even on failure; the caller destroys it.
struct bh_error *bh_live_open(pid_t pid, const struct bh_options *options,
			      struct bh_source **source);
struct bh_live_source *bh_live_source_of(struct bh_source *source); // NULL for any other
// Two readings of one node in one run share the budget for holding its threads.
void bh_live_inherit_holds(struct bh_live_source *later, const struct bh_pause_budget *earlier);
// Does that if both sources are the same running node. Call it once `earlier` has been read.
void bh_live_follow(struct bh_source *later, struct bh_source *earlier);
// Lists the node's tables again, in `source.stores`, and sums up its allocators. False if some
// tables may be missing. The stores must not have been opened with their blocks.
bool bh_live_gauge(struct bh_live_source *live, bh_allocator_gauges *allocators);
// Brings the source's facts up to date after a capture, of the node or of one process.
void bh_live_note_capture(struct bh_live_source *live, bool is_one_instant);
