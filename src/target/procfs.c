#include "target/procfs.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LARGEST_FILE (256 * BH_MIB)
#define START_TIME_FIELD 22
#define NO_LIMIT ((uint64_t)1 << 60) // and above, in cgroup v1
#define PAGE_PRESENT ((uint64_t)1 << 63)
#define PAGE_SWAPPED ((uint64_t)1 << 62)
#define PAGE_OF_FILE ((uint64_t)1 << 61)
#define PAGE_EXCLUSIVE ((uint64_t)1 << 56)

bool bh_procfs_load(pid_t pid, const char *name, bh_text *text)
{
	BH_AUTO_FREE char *path = bh_format("/proc/%d/%s", pid, name);
	return bh_file_load(path, LARGEST_FILE, text);
}

// What follows `key` at the start of a line.
static const char *find_line(bh_text *text, const char *key)
{
	for (const char *line = bh_text_string(text); line; line = strchr(line, '\n')) {
		line += *line == '\n';
		if (bh_starts_with(line, key))
			return line + strlen(key);
	}
	return NULL;
}

static uint64_t file_number(const char *path, const char *key, int nth, int base)
{
	BH_AUTO_TEXT bh_text text = {0};
	const char *at = bh_file_load(path, LARGEST_FILE, &text) ? find_line(&text, key) : NULL;
	uint64_t value = BH_UNKNOWN;
	for (int i = 0; at && i <= nth; i++) {
		char *end = NULL;
		value = strtoull(at, &end, base);
		at = end == at ? NULL : end;
	}
	return at ? value : BH_UNKNOWN;
}

uint64_t bh_procfs_status(pid_t pid, const char *key, int nth, int base)
{
	BH_AUTO_FREE char *path = bh_format("/proc/%d/status", pid);
	return file_number(path, key, nth, base);
}

uint64_t bh_procfs_bytes(pid_t pid, const char *key)
{
	uint64_t kib = bh_procfs_status(pid, key, 0, 10);
	return kib == BH_UNKNOWN ? kib : kib * BH_KIB;
}

// The second field is the name, in parentheses, and may hold anything.
uint64_t bh_procfs_stat(pid_t pid, int field)
{
	BH_AUTO_TEXT bh_text text = {0};
	const char *at =
		bh_procfs_load(pid, "stat", &text) ? strrchr(bh_text_string(&text), ')') : NULL;
	for (int i = 2; at && i < field; i++)
		at = strchr(at + 1, ' ');
	return at ? strtoull(at, NULL, 10) : BH_UNKNOWN;
}

uint64_t bh_procfs_started_ticks(pid_t pid)
{
	return bh_procfs_stat(pid, START_TIME_FIELD);
}

uint64_t bh_procfs_now_ticks(void)
{
	uint64_t tick_ns = BH_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
	return bh_clock_ns(CLOCK_BOOTTIME) / tick_ns;
}

char *bh_procfs_user(pid_t pid)
{
	uid_t uid = (uid_t)bh_procfs_status(pid, "Uid:", 1, 10);
	const struct passwd *user = getpwuid(uid);
	return user ? bh_format("%s", user->pw_name) : bh_format("#%u", uid);
}

bool bh_procfs_is_alive(pid_t pid)
{
	BH_AUTO_TEXT bh_text text = {0};
	const char *state =
		bh_procfs_load(pid, "status", &text) ? find_line(&text, "State:\t") : NULL;
	return state && *state != 'Z' && *state != 'X';
}

void bh_procfs_strings(pid_t pid, const char *name, bh_strings *strings)
{
	BH_AUTO_TEXT bh_text text = {0};
	if (!bh_procfs_load(pid, name, &text))
		return;
	const char *start = bh_text_string(&text);
	for (const char *at = start; at < start + text.count; at += strlen(at) + 1)
		BH_PUSH(*strings, bh_format("%s", at));
}

// A link to an absolute path must be followed from the program's root. Before Linux 5.6 it is not.
static int locate(pid_t pid, const char *path)
{
	BH_AUTO_FREE char *start = bh_format("/proc/%d/%s", pid, *path == '/' ? "root" : "cwd");
	int folder = open(start, O_PATH | O_CLOEXEC);
	struct open_how how = {O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
	int place = *path == '/' ? (int)syscall(SYS_openat2, folder, path, &how, sizeof(how)) : -1;
	if (place < 0 && (*path != '/' || errno != ENOENT))
		place = openat(folder, path + strspn(path, "/"), O_PATH | O_CLOEXEC);
	close(folder);
	return place;
}

// The path is the target's to choose, and opening a device can have effects.
int bh_procfs_open(pid_t pid, const char *path)
{
	int place = pid ? locate(pid, path) : open(path, O_PATH | O_CLOEXEC);
	BH_AUTO_FREE char *again = bh_format("/proc/self/fd/%d", place);
	struct stat status;
	int fd = place < 0 || fstat(place, &status) || !S_ISREG(status.st_mode)
			 ? -1
			 : open(again, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	close(place);
	return fd;
}

// A second number is our pid in a namespace below that of /proc.
bool bh_procfs_is_ours(void)
{
	return !access("/proc/self/status", R_OK) &&
	       file_number("/proc/self/status", "NSpid:", 1, 10) == BH_UNKNOWN;
}

uint64_t bh_procfs_inner_pid(pid_t pid)
{
	uint64_t inner = BH_UNKNOWN;
	uint64_t next = 0;
	for (int depth = 1; (next = bh_procfs_status(pid, "NSpid:", depth, 10)) != BH_UNKNOWN;
	     depth++)
		inner = next;
	return inner;
}

static void list_numbers(const char *path, bh_ids *numbers)
{
	DIR *folder = opendir(path);
	if (!folder)
		return;
	for (struct dirent *entry = readdir(folder); entry; entry = readdir(folder)) {
		uint64_t number = 0;
		if (bh_parse_count(entry->d_name, &number))
			BH_PUSH(*numbers, (uint32_t)number);
	}
	closedir(folder);
}

void bh_procfs_pids(bh_ids *pids)
{
	list_numbers("/proc", pids);
}

void bh_procfs_threads(pid_t pid, bh_threads *threads)
{
	BH_AUTO_FREE char *path = bh_format("/proc/%d/task", pid);
	bh_ids ids = {0};
	list_numbers(path, &ids);
	BH_EACH(id, ids) {
		BH_AUTO_FREE char *name = bh_format("task/%u/comm", *id);
		BH_AUTO_TEXT bh_text text = {0};
		struct bh_thread thread = {.id = (pid_t)*id};
		if (!bh_procfs_load(pid, name, &text))
			continue;
		const char *comm = bh_text_string(&text);
		snprintf(thread.name, sizeof(thread.name), "%.*s", (int)strcspn(comm, "\n"), comm);
		BH_PUSH(*threads, thread);
	}
	free(ids.at);
}

// "start-end permissions offset device inode name"
static bool parse_mapping(const char *line, struct bh_mapping *mapping)
{
	char *at = NULL;
	mapping->span.start = strtoull(line, &at, 16);
	if (*at != '-')
		return false;
	mapping->span.size = strtoull(at + 1, &at, 16) - mapping->span.start;
	if (strlen(at) < 6)
		return false;
	memcpy(mapping->permissions, at + 1, 4);
	mapping->offset = strtoull(at + 6, &at, 16);
	at += strspn(at, " ");
	mapping->inode = strtoull(at + strcspn(at, " "), &at, 10);
	mapping->name = bh_format("%s", at + strspn(at, " "));
	return true;
}

struct bh_error *bh_mappings_init(bh_mappings *mappings, pid_t pid)
{
	*mappings = (bh_mappings){0};
	BH_AUTO_TEXT bh_text text = {0};
	if (!bh_procfs_load(pid, "maps", &text))
		return bh_error_system("cannot read the memory map of pid %d", pid);
	bh_text_string(&text);
	char *rest = text.at;
	for (char *line = strsep(&rest, "\n"); line; line = strsep(&rest, "\n")) {
		struct bh_mapping mapping = {0};
		if (parse_mapping(line, &mapping))
			BH_PUSH(*mappings, mapping);
	}
	bh_mappings_join_heap(mappings);
	return NULL;
}

void bh_mappings_join_heap(bh_mappings *mappings)
{
	size_t kept = 0;
	BH_EACH(mapping, *mappings) {
		struct bh_mapping *last = kept ? &mappings->at[kept - 1] : NULL;
		if (last && bh_span_end(last->span) == mapping->span.start &&
		    !strcmp(last->name, "[heap]") && !strcmp(mapping->name, "[heap]") &&
		    !strcmp(last->permissions, mapping->permissions)) {
			last->span.size += mapping->span.size;
			free(mapping->name);
		} else {
			mappings->at[kept++] = *mapping;
		}
	}
	mappings->count = kept;
}

void bh_mappings_deinit(bh_mappings *mappings)
{
	BH_EACH(mapping, *mappings)
		free(mapping->name);
	free(mappings->at);
	*mappings = (bh_mappings){0};
}

const struct bh_mapping *bh_mappings_find(const bh_mappings *mappings, bh_addr address)
{
	size_t count = BH_COUNT_UP_TO(*mappings, address);
	return count && bh_span_holds(mappings->at[count - 1].span, address, 1)
		       ? &mappings->at[count - 1]
		       : NULL;
}

bool bh_mapping_is_generated(const struct bh_mapping *mapping)
{
	return strstr(mapping->name, "memfd:vmem") || strstr(mapping->name, "/shm-id-") ||
	       (mapping->permissions[2] == 'x' && !*mapping->name);
}

uint64_t bh_kernel_page_bytes(void)
{
	return (uint64_t)sysconf(_SC_PAGESIZE);
}

static void add_page(bh_spans *runs, struct bh_span page)
{
	if (runs->count && bh_span_end(BH_LAST(*runs)) == page.start)
		BH_LAST(*runs).size += page.size;
	else
		BH_PUSH(*runs, page);
}

bool bh_procfs_residency(pid_t pid, struct bh_span span, bh_spans *resident, bh_spans *swapped,
			 bh_spans *common)
{
	BH_AUTO_FREE char *path = bh_format("/proc/%d/pagemap", pid);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	uint64_t entries[4096];
	uint64_t unit = bh_kernel_page_bytes();
	bh_addr at = span.start / unit * unit;
	while (at < bh_span_end(span)) {
		size_t count = bh_min(BH_COUNT(entries), (bh_span_end(span) - at - 1) / unit + 1);
		if (!bh_file_read_at(fd, at / unit * BH_WORD, entries, count * BH_WORD))
			break;
		for (size_t i = 0; i < count; i++, at += unit) {
			struct bh_span page = {at, unit};
			if (entries[i] & (PAGE_PRESENT | PAGE_SWAPPED))
				add_page(entries[i] & PAGE_PRESENT ? resident : swapped, page);
			if (common && (entries[i] & (PAGE_PRESENT | PAGE_OF_FILE |
						     PAGE_EXCLUSIVE)) == PAGE_PRESENT)
				add_page(common, page);
		}
	}
	close(fd);
	return at >= bh_span_end(span);
}

struct cgroup_files {
	const char *key, *root, *limit, *usage, *reclaimable, *events;
};

static const struct cgroup_files cgroup_versions[] = {
	{"0::", "/sys/fs/cgroup", "memory.max", "memory.current", "inactive_file ",
	 "memory.events"},
	{":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
	 "total_inactive_file ", "memory.oom_control"},
};

// The folder of a program's cgroup, or NULL; `*top` is the length of that of its highest ancestor.
// In a container the root of the mount is its own group. From a container beside the program's, its
// group lies outside our mount, and its root is the way.
static char *find_cgroup(pid_t pid, const struct cgroup_files *files, size_t *top)
{
	BH_AUTO_TEXT bh_text membership = {0};
	bh_procfs_load(pid, "cgroup", &membership);
	const char *group = strstr(bh_text_string(&membership), files->key);
	if (!group)
		return NULL;
	group += strlen(files->key);
	char *folder = bh_format("%s%.*s", files->root, (int)strcspn(group, "\n"), group);
	*top = strlen(files->root);
	if (pid == getpid() || (!bh_starts_with(group, "/..") && !access(folder, F_OK)))
		return folder;
	free(folder);
	folder = bh_format("/proc/%d/root%s", pid, files->root);
	*top = strlen(folder);
	return folder;
}

static uint64_t cgroup_number(const char *folder, const char *name, const char *key)
{
	BH_AUTO_FREE char *path = bh_format("%s/%s", folder, name);
	return file_number(path, key, 0, 10);
}

static void narrow_room(struct bh_room *room, const struct cgroup_files *files, const char *folder)
{
	// Version 1 also tells the limit of ancestors that a container cannot see.
	uint64_t limit = bh_min(cgroup_number(folder, files->limit, ""),
				cgroup_number(folder, "memory.stat", "hierarchical_memory_limit "));
	if (limit >= NO_LIMIT)
		return;
	uint64_t usage = bh_known(cgroup_number(folder, files->usage, ""));
	uint64_t cache = bh_known(cgroup_number(folder, "memory.stat", files->reclaimable));
	uint64_t free_bytes = bh_less(limit, bh_less(usage, cache));
	if (free_bytes < room->free_bytes)
		*room = (struct bh_room){limit, free_bytes};
}

struct bh_room bh_procfs_room(pid_t pid)
{
	struct bh_room room = {BH_UNKNOWN, BH_UNKNOWN};
	uint64_t available_kib = file_number("/proc/meminfo", "MemAvailable:", 0, 10);
	if (available_kib != BH_UNKNOWN)
		room = (struct bh_room){(uint64_t)sysconf(_SC_PHYS_PAGES) * bh_kernel_page_bytes(),
					available_kib * BH_KIB};
	for (size_t i = 0; i < BH_COUNT(cgroup_versions); i++) {
		size_t top = 0;
		BH_AUTO_FREE char *folder = find_cgroup(pid, &cgroup_versions[i], &top);
		// A limit may be set on any ancestor.
		for (char *cut = folder ? strchr(folder, '\0') : NULL; cut;
		     cut = strrchr(folder + top, '/')) {
			*cut = '\0';
			narrow_room(&room, &cgroup_versions[i], folder);
		}
	}
	return room;
}

uint64_t bh_procfs_free_bytes(void)
{
	return bh_procfs_room(getpid()).free_bytes;
}

uint64_t bh_procfs_oom_kills(void)
{
	return file_number("/proc/vmstat", "oom_kill ", 0, 10);
}

int bh_procfs_open_oom_kills(pid_t pid)
{
	int fd = -1;
	for (size_t i = 0; i < BH_COUNT(cgroup_versions) && fd < 0; i++) {
		size_t top = 0;
		BH_AUTO_FREE char *folder = find_cgroup(pid, &cgroup_versions[i], &top);
		BH_AUTO_FREE char *path =
			folder ? bh_format("%s/%s", folder, cgroup_versions[i].events) : NULL;
		fd = path ? bh_procfs_open(0, path) : -1;
	}
	return fd;
}

uint64_t bh_procfs_read_oom_kills(int fd)
{
	static const char key[] = "\noom_kill ";
	char text[512] = "";
	const char *line = pread(fd, text, sizeof(text) - 1, 0) > 0 ? strstr(text, key) : NULL;
	return line ? strtoull(line + strlen(key), NULL, 10) : BH_UNKNOWN;
}

void bh_procfs_volunteer_for_oom(void)
{
	int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
	if (fd < 0)
		return;
	bh_file_write(fd, "1000", 4);
	close(fd);
}
