// How much some of a target's threads have run, and how long they waited for a processor.
#pragma once

#include "os/procfs.h"

// A zeroed one watches nothing, and so does one on a kernel that does not tell.
struct bh_activity {
	BH_VEC(int) fds;
	bool is_whole; // it watches every thread that it was given
};

// Sums over the threads. The time of one that is running is up to a timer tick behind.
struct bh_activity_sums {
	uint64_t run_ns, wait_ns;
	uint64_t turn_count; // how often one got a processor
};

void bh_activity_init(struct bh_activity *activity, pid_t target, const bh_threads *threads);
void bh_activity_deinit(struct bh_activity *activity);
struct bh_activity_sums
bh_activity_read(const struct bh_activity *activity); // safe in a signal handler
