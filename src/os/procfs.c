#include "os/procfs.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"

#include <dirent.h>
#include <pwd.h>
#include <stdio.h>
#include <unistd.h>

#define LARGEST_FILE (256 * BH_MIB)
#define LARGEST_TABLE BH_MIB // of numbers
#define START_TIME_FIELD 22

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

static uint64_t find_number(bh_text *text, const char *key, int nth, int base)
{
	const char *at = find_line(text, key);
	uint64_t value = BH_UNKNOWN;
	for (int i = 0; at && i <= nth; i++) {
		char *end = NULL;
		value = strtoull(at, &end, base);
		at = end == at ? NULL : end;
	}
	return at ? value : BH_UNKNOWN;
}

uint64_t bh_procfs_number(const char *path, const char *key, int nth, int base)
{
	BH_AUTO_TEXT bh_text text = {0};
	return bh_file_load_plain(path, LARGEST_TABLE, &text) ? find_number(&text, key, nth, base)
							      : BH_UNKNOWN;
}

uint64_t bh_procfs_status(pid_t pid, const char *key, int nth, int base)
{
	BH_AUTO_TEXT bh_text text = {0};
	return bh_procfs_load(pid, "status", &text) ? find_number(&text, key, nth, base)
						    : BH_UNKNOWN;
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
		bh_strings_add(strings, "%s", at);
}

uint64_t bh_procfs_auxiliary(pid_t pid, uint64_t type)
{
	BH_AUTO_TEXT bh_text vector = {0};
	bh_procfs_load(pid, "auxv", &vector);
	for (size_t at = 0; at + 2 * sizeof(type) <= vector.count; at += 2 * sizeof(type)) {
		if (bh_load(vector.at, at, sizeof(type)) == type)
			return bh_load(vector.at, at + sizeof(type), sizeof(type));
	}
	return 0;
}

int bh_procfs_open(pid_t pid, const char *path)
{
	BH_AUTO_FREE char *whole =
		pid ? bh_format("/proc/%d/%s/%s", pid, *path == '/' ? "root" : "cwd", path) : NULL;
	return bh_path_read(whole ? whole : path);
}

// A second number is our pid in a namespace below that of /proc.
bool bh_procfs_is_ours(void)
{
	return !access("/proc/self/status", R_OK) &&
	       bh_procfs_number("/proc/self/status", "NSpid:", 1, 10) == BH_UNKNOWN;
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
