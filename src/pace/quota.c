#include "pace/quota.h"

#include "base/clock.h"
#include "base/file.h"
#include "os/cgroup.h"
#include "os/counter.h"

#include <fcntl.h>
#include <unistd.h>

#define MOST_MEMBERS 64

static int open_in(const char *folder, const char *name)
{
	BH_AUTO_FREE char *path = bh_format("%s/%s", folder, name);
	return open(path, O_RDONLY | O_CLOEXEC);
}

static void add_members(struct bh_quota *quota, const char *folder)
{
	BH_AUTO_FREE char *path = bh_format("%s/cgroup.procs", folder);
	BH_AUTO_TEXT bh_text list = {0};
	bh_file_load(path, BH_MIB, &list);
	bh_text_string(&list);
	char *at = list.at;
	for (long pid = 0; quota->members.count < MOST_MEMBERS && (pid = strtol(at, &at, 10));) {
		clockid_t clock = 0;
		if (!clock_getcpuclockid((pid_t)pid, &clock))
			BH_PUSH(quota->members, clock);
	}
}

// No quota is written "max" in version 2 and -1 in version 1, and both read as BH_UNKNOWN.
static void add_quotas(bh_quotas *quotas, bool is_version_1)
{
	bh_strings folders = {0};
	bh_cgroup_folders(getpid(), is_version_1 ? "cpu" : "", &folders);
	BH_EACH(folder, folders) {
		uint64_t quota_us = bh_cgroup_number(
			*folder, is_version_1 ? "cpu.cfs_quota_us" : "cpu.max", "", 0);
		uint64_t period_us = is_version_1
					     ? bh_cgroup_number(*folder, "cpu.cfs_period_us", "", 0)
					     : bh_cgroup_number(*folder, "cpu.max", "", 1);
		if (!bh_known(quota_us) || !bh_known(period_us) ||
		    quota_us / period_us >= (uint64_t)sysconf(_SC_NPROCESSORS_ONLN))
			continue;
		struct bh_quota quota = {
			.ration = {.quota_ns = quota_us * BH_US, .period_ns = period_us * BH_US},
			.stat_fd = open_in(*folder, "cpu.stat"),
			.usage_fd = is_version_1 ? open_in(*folder, "cpuacct.usage") : -1,
		};
		for (char **inner = folders.at;
		     is_version_1 && quota.usage_fd < 0 && inner <= folder; inner++)
			add_members(&quota, *inner);
		BH_PUSH(*quotas, quota);
	}
	bh_strings_deinit(&folders);
}

void bh_quotas_init(bh_quotas *quotas)
{
	*quotas = (bh_quotas){0};
	add_quotas(quotas, false);
	add_quotas(quotas, true);
}

void bh_quotas_deinit(bh_quotas *quotas)
{
	BH_EACH(quota, *quotas) {
		if (quota->stat_fd >= 0)
			close(quota->stat_fd);
		if (quota->usage_fd >= 0)
			close(quota->usage_fd);
		free(quota->members.at);
	}
	free(quotas->at);
	*quotas = (bh_quotas){0};
}

void bh_quota_read(struct bh_quota *quota)
{
	struct bh_counter_file file;
	bh_counter_load(&file, quota->stat_fd);
	struct bh_quota_reading reading = {
		.now_ns = bh_now_ns(),
		.period_count = bh_counter(&file, "nr_periods", 0),
		.group_ns = bh_counter(&file, "usage_usec", 0) * BH_US,
		.ours_ns = bh_clock_ns(CLOCK_PROCESS_CPUTIME_ID),
	};
	if (quota->usage_fd >= 0) {
		bh_counter_load(&file, quota->usage_fd);
		reading.group_ns = bh_counter(&file, "", 0);
	}
	BH_EACH(member, quota->members)
		reading.group_ns += bh_clock_ns(*member);
	bh_quota_note(&quota->ration, reading);
}
