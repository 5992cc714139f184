#include "os/host.h"

#include "base/map.h"
#include "base/units.h"
#include "os/pagemap.h"
#include "os/procfs.h"
#include "os/room.h"

#include <dirent.h>
#include <stdio.h>
#include <unistd.h>

#define MANY_FILES 200 // with fewer, the table of sockets is not worth reading
#define CLOSE_WAIT 8
// Among the fields of a line of that table.
#define STATE_FIELD 3
#define INODE_FIELD 9

static uint64_t field_of(const char *line, int number, int base)
{
	for (int i = 0; i < number; i++) {
		line += strspn(line, " ");
		line += strcspn(line, " ");
	}
	return strtoull(line, NULL, base);
}

// It lists the sockets of all programs in the network namespace.
static void list_closed(pid_t pid, const char *table, struct bh_map *inodes)
{
	BH_AUTO_FREE char *path = bh_format("/proc/%d/net/%s", pid, table);
	FILE *file = fopen(path, "re");
	char line[512];
	while (file && fgets(line, sizeof(line), file) && bh_map_has_room(inodes)) {
		if (field_of(line, STATE_FIELD, 16) == CLOSE_WAIT)
			*bh_map_at(inodes, field_of(line, INODE_FIELD, 10)) = true;
	}
	if (file)
		fclose(file);
}

static uint64_t count_closed(pid_t pid, DIR *files)
{
	static const char prefix[] = "socket:[";
	struct bh_map inodes = {0};
	uint64_t count = 0;
	list_closed(pid, "tcp", &inodes);
	list_closed(pid, "tcp6", &inodes);
	rewinddir(files);
	for (const struct dirent *entry; inodes.count && (entry = readdir(files));) {
		char link[64] = "";
		if (readlinkat(dirfd(files), entry->d_name, link, sizeof(link) - 1) > 0 &&
		    bh_starts_with(link, prefix))
			count += bh_map_get(&inodes, strtoull(link + strlen(prefix), NULL, 10));
	}
	bh_map_deinit(&inodes);
	return count;
}

static void count_files(pid_t pid, struct bh_host *host)
{
	BH_AUTO_FREE char *path = bh_format("/proc/%d/fd", pid);
	DIR *files = opendir(path);
	if (!files)
		return;
	host->open_file_count = 0;
	for (const struct dirent *entry; (entry = readdir(files));)
		host->open_file_count += entry->d_name[0] != '.';
	if (host->open_file_count >= MANY_FILES)
		host->closed_socket_count = count_closed(pid, files);
	closedir(files);
}

struct bh_host bh_host_of(pid_t pid)
{
	BH_AUTO_FREE char *limits = bh_format("/proc/%d/limits", pid);
	struct bh_room room = bh_room_of(pid);
	uint64_t machine_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * bh_kernel_page_bytes();
	uint64_t started = bh_procfs_started_ticks(pid);
	struct bh_host host = {
		.uptime_seconds = started == BH_UNKNOWN ? BH_UNKNOWN
							: bh_less(bh_procfs_now_ticks(), started) /
								  (uint64_t)sysconf(_SC_CLK_TCK),
		.cgroup_limit_bytes =
			room.limit_bytes == machine_bytes ? BH_UNKNOWN : room.limit_bytes,
		.room_bytes = room.free_bytes,
		.open_file_count = BH_UNKNOWN,
		.open_file_limit = bh_procfs_number(limits, "Max open files", 0, 10),
		.closed_socket_count = BH_UNKNOWN};
	count_files(pid, &host);
	return host;
}
