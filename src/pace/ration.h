// How much processor time we may take. This is arithmetic on readings, and reads no clock itself.
#pragma once

#include "base/units.h"

// A cgroup's quota: its programs together may run for `quota_ns` in each period, and the kernel
// then stops all of them until the next.

struct bh_quota_reading {
	uint64_t now_ns;
	uint64_t period_count;      // that have begun
	uint64_t group_ns, ours_ns; // processor time so far; the first includes the second
};

struct bh_quota_ration {
	uint64_t quota_ns, period_ns; // set these and zero the rest
	struct bh_quota_reading last;
	struct bh_quota_reading base; // from before this period began
	bool has_base;                // else it is only the first reading
	double others_ns, span_ns;    // recent use by the rest of the group, and over how long
	uint64_t debt_ns;             // what we have taken beyond our share
};

void bh_quota_note(struct bh_quota_ration *ration, struct bh_quota_reading reading);
// What we let the group use of a period. The rest is a reserve for the node, and for our overshoot.
uint64_t bh_quota_usable_ns(const struct bh_quota_ration *ration);
uint64_t bh_quota_room_ns(const struct bh_quota_ration *ration);     // what is left of that
bool bh_quota_is_nearly_spent(const struct bh_quota_ration *ration); // half of the reserve too

// A node that competes with us for the processors.

struct bh_contention_reading {
	uint64_t now_ns, ours_ns;
	uint64_t run_ns, wait_ns; // of the node's schedulers: on a processor, and ready for one
	uint64_t idle_ns;         // of all the machine's processors
};

struct bh_contention_ration {
	unsigned our_cores, machine_cores; // set these and zero the rest
	struct bh_contention_reading last;
	uint64_t debt_ns; // what the node has lost to us, beyond what it is asked to give
};

void bh_contention_note(struct bh_contention_ration *ration, struct bh_contention_reading reading);
