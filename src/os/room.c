#include "os/room.h"

#include "base/file.h"
#include "base/units.h"
#include "os/cgroup.h"
#include "os/pagemap.h"
#include "os/procfs.h"

#include <fcntl.h>
#include <unistd.h>

#define NO_LIMIT ((uint64_t)1 << 60) // and above, in cgroup v1

struct cgroup_files {
	const char *controller, *limit, *usage, *reclaimable, *events;
};

static const struct cgroup_files cgroup_versions[] = {
	{"", "memory.max", "memory.current", "inactive_file ", "memory.events"},
	{"memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file ",
	 "memory.oom_control"},
};

static void narrow_room(struct bh_room *room, const struct cgroup_files *files, const char *folder)
{
	// Version 1 also tells the limit of ancestors that a container cannot see.
	uint64_t limit =
		bh_min(bh_cgroup_number(folder, files->limit, "", 0),
		       bh_cgroup_number(folder, "memory.stat", "hierarchical_memory_limit ", 0));
	if (limit >= NO_LIMIT)
		return;
	uint64_t usage = bh_known(bh_cgroup_number(folder, files->usage, "", 0));
	uint64_t cache = bh_known(bh_cgroup_number(folder, "memory.stat", files->reclaimable, 0));
	uint64_t free_bytes = bh_less(limit, bh_less(usage, cache));
	if (free_bytes < room->free_bytes)
		*room = (struct bh_room){limit, free_bytes};
}

struct bh_room bh_room_of(pid_t pid)
{
	struct bh_room room = {BH_UNKNOWN, BH_UNKNOWN};
	uint64_t available_kib = bh_procfs_number("/proc/meminfo", "MemAvailable:", 0, 10);
	if (available_kib != BH_UNKNOWN)
		room = (struct bh_room){(uint64_t)sysconf(_SC_PHYS_PAGES) * bh_kernel_page_bytes(),
					available_kib * BH_KIB};
	for (size_t i = 0; i < BH_COUNT(cgroup_versions); i++) {
		bh_strings folders = {0};
		bh_cgroup_folders(pid, cgroup_versions[i].controller, &folders);
		BH_EACH(folder, folders)
			narrow_room(&room, &cgroup_versions[i], *folder);
		bh_strings_deinit(&folders);
	}
	return room;
}

uint64_t bh_room_free_bytes(void)
{
	return bh_room_of(getpid()).free_bytes;
}

uint64_t bh_oom_kills_of_machine(void)
{
	return bh_procfs_number("/proc/vmstat", "oom_kill ", 0, 10);
}

int bh_oom_kills_open(pid_t pid)
{
	int fd = -1;
	for (size_t i = 0; i < BH_COUNT(cgroup_versions) && fd < 0; i++) {
		bh_strings folders = {0};
		bh_cgroup_folders(pid, cgroup_versions[i].controller, &folders);
		BH_AUTO_FREE char *path =
			folders.count ? bh_format("%s/%s", *folders.at, cgroup_versions[i].events)
				      : NULL;
		fd = path ? bh_procfs_open(0, path) : -1;
		bh_strings_deinit(&folders);
	}
	return fd;
}

uint64_t bh_oom_kills_read(int fd)
{
	static const char key[] = "\noom_kill ";
	char text[512] = "";
	const char *line = pread(fd, text, sizeof(text) - 1, 0) > 0 ? strstr(text, key) : NULL;
	return line ? strtoull(line + strlen(key), NULL, 10) : BH_UNKNOWN;
}
