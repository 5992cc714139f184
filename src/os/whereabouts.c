#include "os/whereabouts.h"

#include "base/path.h"
#include "os/procfs.h"

#include <unistd.h>

// The start of a line of mountinfo. `root` is the folder of the file system that shows at `point`.
struct mount {
	uint64_t id;
	const char *device, *root, *point;
};

// A space is written as \040.
static const char *unescape(char *text)
{
	char *to = text;
	for (const char *at = text; *at; at++, to++) {
		*to = *at;
		if (*at == '\\' && strspn(at + 1, "01234567") >= 3) {
			*to = (char)((at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0'));
			at += 3;
		}
	}
	*to = '\0';
	return strcmp(text, "/") ? text : "";
}

static bool take_mount(char **lines, struct mount *mount)
{
	char *line = strsep(lines, "\n");
	char *fields[5];
	for (size_t i = 0; i < BH_COUNT(fields); i++) {
		if (!(fields[i] = strsep(&line, " ")))
			return false;
	}
	*mount = (struct mount){.id = strtoull(fields[0], NULL, 10),
				.device = fields[2],
				.root = unescape(fields[3]),
				.point = unescape(fields[4])};
	return true;
}

static char *load_mounts(pid_t pid)
{
	bh_text text = {0};
	bh_procfs_load(pid, "mountinfo", &text);
	return bh_text_take(&text);
}

// A path with the folder `from` at its start replaced, or NULL if it does not lie in that.
static char *move_path(const char *path, const char *from, const char *to)
{
	size_t length = strlen(from);
	return !strncmp(path, from, length) && (path[length] == '/' || !path[length])
		       ? bh_format("%s%s", to, path + length)
		       : NULL;
}

// Takes the path, and gives it back if it leads to that file.
static char *if_same(char *path, const struct stat *file)
{
	struct stat found;
	if (path && !stat(path, &found) && found.st_dev == file->st_dev &&
	    found.st_ino == file->st_ino)
		return path;
	free(path);
	return NULL;
}

// A container's volume, and often its root, is a part of a file system that is mounted here too.
static char *through_our_mounts(pid_t pid, int file, const char *path, const struct stat *status)
{
	BH_AUTO_FREE char *info = bh_format("/proc/self/fdinfo/%d", file);
	uint64_t id = bh_procfs_number(info, "mnt_id:", 0, 10);
	BH_AUTO_FREE char *their_mounts = load_mounts(pid);
	BH_AUTO_FREE char *our_mounts = load_mounts(getpid());
	struct mount theirs;
	struct mount ours;
	char *lines = their_mounts;
	do {
		if (!take_mount(&lines, &theirs))
			return NULL;
	} while (theirs.id != id);
	BH_AUTO_FREE char *within = move_path(path, theirs.point, theirs.root);
	char *found = NULL;
	for (lines = our_mounts; within && !found && take_mount(&lines, &ours);) {
		if (!strcmp(ours.device, theirs.device))
			found = if_same(move_path(within, ours.root, ours.point), status);
	}
	return found;
}

char *bh_whereabouts(pid_t pid, int file)
{
	struct stat status;
	BH_AUTO_FREE char *path = bh_path_of(file);
	if (!path || *path != '/' || fstat(file, &status))
		return NULL;
	char *found = if_same(bh_format("%s", path), &status);
	if (!found)
		found = through_our_mounts(pid, file, path, &status);
	return found ? found : if_same(bh_format("/proc/%d/root%s", pid, path), &status);
}
