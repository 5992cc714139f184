// The CPU quotas of our own cgroups, in version 1 and 2.
#pragma once

#include "base/vec.h"
#include "pace/ration.h"

#include <time.h>

struct bh_quota {
	struct bh_quota_ration ration;
	int stat_fd;
	// Version 1 counts a group's time in another controller. Where that is not mounted with
	// this one, the clocks of the group's programs are added up.
	int usage_fd;
	BH_VEC(clockid_t) members;
};
typedef BH_VEC(struct bh_quota) bh_quotas;

// Only those that could be used up: a quota may be larger than the machine.
void bh_quotas_init(bh_quotas *quotas);
void bh_quotas_deinit(bh_quotas *quotas);
// Brings its ration up to date. A signal handler may call this.
void bh_quota_read(struct bh_quota *quota);
