// Taking the readings that show how much we hinder a node.
#pragma once

#include "os/activity.h"
#include "pace/ration.h"

// A zeroed one watches nothing.
struct bh_contention {
	struct bh_contention_ration ration;
	struct bh_activity threads;
	int uptime_fd; // open if there are threads
};

void bh_contention_init(struct bh_contention *contention, pid_t target, const bh_threads *threads);
void bh_contention_deinit(struct bh_contention *contention);
// Brings the ration up to date, unless it is recent. A signal handler may call this.
void bh_contention_read(struct bh_contention *contention);
