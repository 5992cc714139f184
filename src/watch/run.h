// Records one run of a VM, until it ends or the recorder does.
#pragma once

#include "source/live/nodes.h"
#include "watch/journal.h"

// What lasts from one run to the next.
struct bh_watcher {
	const struct bh_watch_plan *plan;
	struct bh_options options; // for sampling
	struct bh_journal journal;
	struct bh_awaited awaited; // the next run, as the last describes it
	uint64_t end_ns;
};

// Takes the source. A node that `is_new` is allowed to grow as it starts.
struct bh_error *bh_watch_run(struct bh_watcher *watcher, struct bh_source *source, bool is_new);

static inline bool bh_watcher_is_cancelled(const struct bh_watcher *watcher)
{
	return watcher->plan->is_cancelled(watcher->plan->context);
}
