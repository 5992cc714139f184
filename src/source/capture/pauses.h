// Holding the node's threads, within the budget (pause_budget.h), in turns with any other beamheap
// (sharing.h), and never past a CPU quota.
#pragma once

#include "erts/scheduler.h"
#include "os/hold.h"
#include "pace/pace.h"
#include "source/capture/sharing.h"

struct bh_pause {
	enum bh_pause_kind kind;
	bool is_open;
	uint64_t limit_ns;
	struct bh_hold hold;
	bh_threads threads; // in the hold's order
};

// A stop may fall within a parking, so each has a holder of its own.
struct bh_pauses {
	pid_t target;
	struct bh_pause_budget budget;
	struct bh_sharing sharing;
	struct bh_pause stop; // or freeze
	struct bh_pause park;
	enum bh_pace pace;        // outside the holds
	struct bh_error *refusal; // why threads could not be held; the budgets are then zero
};

void bh_pauses_deinit(struct bh_pauses *pauses);
uint64_t bh_longest_stop_ns(const struct bh_pauses *pauses);
bool bh_pause_is_due(struct bh_pauses *pauses, enum bh_pause_kind kind);

// These stop their threads. Whether that worked is `hold.is_held`; end the pause either way.
void bh_stop_begin(struct bh_pauses *pauses);
struct bh_error *bh_freeze_begin(struct bh_pauses *pauses, uint64_t limit_ns);
// This stops none yet; see park.h.
void bh_pause_open_park(struct bh_pauses *pauses);

// Whether work may go on under this pause. Ask every millisecond or two; it may sleep.
bool bh_pause_has_time(struct bh_pauses *pauses, enum bh_pause_kind kind);
bool bh_pause_end(struct bh_pauses *pauses, enum bh_pause_kind kind); // true if it lasted until now
// Of a stop or a freeze, the held threads that have one of these roles and are not asleep.
void bh_pause_awake(const struct bh_pauses *pauses, bool schedulers, bool dirty, bh_ids *threads);
