// The budget for stopping the node, and the record of what was used.
#pragma once

#include "erts/header.h"
#include "target/hold.h"
#include "target/procfs.h"

enum bh_pause_kind {
	BH_STOP,   // the normal schedulers
	BH_PARK,   // the dirty CPU schedulers, all idle
	BH_FREEZE, // every thread
};

struct bh_pauses {
	uint64_t max_pause_ns, max_park_ns;
	struct bh_hold hold;
	bh_threads threads; // those held, in the hold's order
	enum bh_pause_kind kind;
	bool is_open;
	uint64_t work_deadline_ns;       // when to start letting go
	uint64_t next_ns[BH_FREEZE + 1]; // the earliest start of another of each kind

	uint64_t longest_ns, total_ns, longest_park_ns;
	struct bh_error *refusal; // why threads could not be held; the budgets are then zero
};

void bh_pauses_deinit(struct bh_pauses *pauses);
bool bh_pause_is_due(const struct bh_pauses *pauses, enum bh_pause_kind kind);
// `freeze_limit_ns` is for BH_FREEZE alone. Whether it worked is `hold.is_held`; end it either way.
struct bh_error *bh_pause_begin(struct bh_pauses *pauses, enum bh_pause_kind kind,
				uint64_t freeze_limit_ns);
bool bh_pause_end(struct bh_pauses *pauses); // true if it lasted until now
// The held threads that have one of these roles and are not asleep.
void bh_pause_awake(const struct bh_pauses *pauses, bool schedulers, bool dirty, bh_ids *threads);
