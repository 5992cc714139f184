// A running node as a source. All but the first of these need one that has BH_HAS_PRESENT.
#pragma once

#include "erts/gauges.h"
#include "source/capture/capture.h"
#include "source/source.h"

// For open.c, which hides its secrets. Sets `*source` even on failure; the caller destroys it.
struct bh_error *bh_live_open(pid_t pid, const struct bh_options *options,
			      struct bh_source **source);
struct bh_capture *bh_live_capture(struct bh_source *source);
// Two readings of one node in one run share the budget for holding its threads.
void bh_live_inherit_holds(struct bh_source *later, const struct bh_pause_budget *earlier);
// Does that if both sources, of any kinds, are the same running node. Call it once `earlier` has
// been read.
void bh_live_follow(struct bh_source *later, struct bh_source *earlier);
// Replaces its stores by fresh ones. The source must not have been frozen.
struct bh_error *bh_live_list_again(struct bh_source *source, bool with_blocks);
// Lists the node's tables again, sums up its allocators, and renews its facts. False if some tables
// may be missing. The stores must not have been opened with their blocks.
bool bh_live_gauge(struct bh_source *source, bh_allocator_gauges *allocators);
