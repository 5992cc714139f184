#include "os/cgroup.h"

#include "os/procfs.h"

#include <unistd.h>

// A line of /proc/PID/cgroup is a number, controllers with commas, and a path, with colons between.
static char *find_group(pid_t pid, const char *controller)
{
	BH_AUTO_TEXT bh_text membership = {0};
	BH_AUTO_FREE char *wanted = bh_format(",%s,", controller);
	bh_procfs_load(pid, "cgroup", &membership);
	bh_text_string(&membership);
	for (char *rest = membership.at; rest;) {
		char *line = strsep(&rest, "\n");
		strsep(&line, ":");
		const char *names = strsep(&line, ":");
		BH_AUTO_FREE char *listed = line ? bh_format(",%s,", names) : NULL;
		if (listed && strstr(listed, wanted))
			return bh_format("%s", line);
	}
	return NULL;
}

// In a container the root of the mount is its own group. From a container beside the program's, its
// group lies outside our mount, and its root is the way.
void bh_cgroup_folders(pid_t pid, const char *controller, bh_strings *folders)
{
	BH_AUTO_FREE char *group = find_group(pid, controller);
	if (!group)
		return;
	BH_AUTO_FREE char *top =
		bh_format("/sys/fs/cgroup%s%s", *controller ? "/" : "", controller);
	BH_AUTO_FREE char *folder = bh_format("%s%s", top, strcmp(group, "/") ? group : "");
	if (pid != getpid() && (bh_starts_with(group, "/..") || access(folder, F_OK))) {
		bh_strings_add(folders, "/proc/%d/root%s", pid, top);
		return;
	}
	for (char *cut = strchr(folder, '\0'); cut; cut = strrchr(folder + strlen(top), '/')) {
		*cut = '\0';
		bh_strings_add(folders, "%s", folder);
	}
}

uint64_t bh_cgroup_number(const char *folder, const char *name, const char *key, int nth)
{
	BH_AUTO_FREE char *path = bh_format("%s/%s", folder, name);
	return bh_procfs_number(path, key, nth, 10);
}
