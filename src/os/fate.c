#include "os/fate.h"

#include "base/clock.h"
#include "base/path.h"
#include "base/units.h"
#include "os/pagemap.h"
#include "os/procfs.h"
#include "os/room.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define EXIT_CODE_FIELD 52 // of /proc/PID/stat
#define OOM_LOOK_INTERVAL (2 * BH_SECOND)
#define REAPING_STEPS 50
#define REAPING_STEP (20 * BH_MS)
#define FRESH_DUMP_SECONDS 10
#define DUMP_VARIABLE "ERL_CRASH_DUMP="

// The kernel's pidfd_info as of Linux 6.15, which is newer than the headers that we build with.
struct handle_info {
	uint64_t mask, cgroup;
	uint32_t ids[11];
	int32_t exit_code;
};
#define GET_INFO _IOWR(0xff, 11, struct handle_info)
#define INFO_EXIT 8

static void find_dump(struct bh_fate *fate)
{
	bh_strings variables = {0};
	const char *name = "erl_crash.dump";
	bh_procfs_strings(fate->pid, "environ", &variables);
	BH_EACH(variable, variables)
		name = bh_starts_with(*variable, DUMP_VARIABLE) ? *variable + strlen(DUMP_VARIABLE)
								: name;
	BH_AUTO_FREE char *root = bh_format("/proc/%d/root", fate->pid);
	BH_AUTO_FREE char *link = bh_format("/proc/%d/cwd", fate->pid);
	char folder[PATH_MAX] = "";
	fate->root = open(root, O_PATH | O_CLOEXEC);
	if (*name != '/' && readlink(link, folder, sizeof(folder) - 1) > 0)
		fate->folder = open(link, O_PATH | O_CLOEXEC);
	// A container's volumes are unmounted as it ends, so the dump's own folder is held.
	const char *base = basename(name);
	BH_AUTO_FREE char *parent = bh_format("%.*s.", (int)(base - name), name);
	int held = bh_path_hold(fate->root, fate->folder, parent);
	if (held >= 0 && fate->folder >= 0)
		close(fate->folder);
	fate->folder = held >= 0 ? held : fate->folder;
	fate->dump_name = bh_format("%s", held >= 0 ? base : name);
	fate->dump_path =
		bh_format("%s/%s", strcmp(folder, "/") ? folder : "", name + strspn(name, "/"));
	bh_strings_deinit(&variables);
}

static struct stat look_at_dump(const struct bh_fate *fate)
{
	struct stat dump = {0};
	int file = bh_path_hold(fate->root, fate->folder, fate->dump_name);
	if (file < 0)
		return dump;
	bool is_plain = !fstat(file, &dump) && S_ISREG(dump.st_mode);
	close(file);
	return is_plain ? dump : (struct stat){0};
}

// A node that is restarted at once finds a fresh dump there, which is its predecessor's.
static bool has_new_dump(const struct bh_fate *fate)
{
	struct stat dump = look_at_dump(fate);
	const struct timespec *first = &fate->first_dump.st_mtim;
	return dump.st_mtime + FRESH_DUMP_SECONDS >= time(NULL) &&
	       (dump.st_mtime != first->tv_sec || dump.st_mtim.tv_nsec != first->tv_nsec);
}

static struct bh_oom_kills count_kills(const struct bh_fate *fate)
{
	return (struct bh_oom_kills){bh_oom_kills_of_machine(),
				     bh_oom_kills_read(fate->cgroup_kills)};
}

// On a machine of many containers, a kill may be a neighbour's. A runtime removes the cgroup
// soon after its program has ended, and then only the machine's count is left.
static bool has_seen_a_kill(const struct bh_fate *fate)
{
	struct bh_oom_kills before = fate->oom_kills[0];
	struct bh_oom_kills now = count_kills(fate);
	return bh_known(now.machine) > before.machine &&
	       (now.cgroup == BH_UNKNOWN || now.cgroup != before.cgroup);
}

struct bh_error *bh_fate_init(struct bh_fate *fate, pid_t pid)
{
	BH_AUTO_FREE char *path = bh_format("/proc/%d/statm", pid);
	*fate = (struct bh_fate){.pid = pid,
				 .handle = (int)syscall(SYS_pidfd_open, pid, 0),
				 .folder = -1,
				 .cgroup_kills = bh_oom_kills_open(pid)};
	fate->oom_kills[0] = fate->oom_kills[1] = count_kills(fate);
	find_dump(fate);
	fate->first_dump = look_at_dump(fate);
	fate->sizes = open(path, O_RDONLY | O_CLOEXEC);
	return fate->sizes < 0 ? bh_error_system("cannot read %s", path) : NULL;
}

void bh_fate_deinit(struct bh_fate *fate)
{
	const int files[] = {fate->sizes, fate->handle, fate->root, fate->folder,
			     fate->cgroup_kills};
	for (size_t i = 0; fate->pid && i < BH_COUNT(files); i++) {
		if (files[i] >= 0)
			close(files[i]);
	}
	free(fate->dump_name);
	free(fate->dump_path);
	*fate = (struct bh_fate){0};
}

uint64_t bh_fate_rss_bytes(struct bh_fate *fate)
{
	char text[128] = "";
	const char *second =
		pread(fate->sizes, text, sizeof(text) - 1, 0) > 0 ? strchr(text, ' ') : NULL;
	uint64_t bytes = second ? strtoull(second, NULL, 10) * bh_kernel_page_bytes() : 0;
	// A kill is counted before its victim is gone, so the older look is the one to go by.
	if (bytes && bh_now_ns() >= fate->looked_ns + OOM_LOOK_INTERVAL) {
		fate->oom_kills[0] = fate->oom_kills[1];
		fate->oom_kills[1] = count_kills(fate);
		fate->looked_ns = bh_now_ns();
	}
	return bytes;
}

void bh_fate_sleep(const struct bh_fate *fate, uint64_t ns)
{
	poll(&(struct pollfd){fate->handle, POLLIN}, 1, (int)(bh_round_up(ns, BH_MS) / BH_MS));
}

// /proc has it until the parent has collected it, and a pidfd from then on. The 0 in /proc is also
// what a reader without permission gets.
static int wait_status(const struct bh_fate *fate)
{
	uint64_t status = bh_known(bh_procfs_stat(fate->pid, EXIT_CODE_FIELD));
	if (status)
		return (int)status;
	for (int steps = 0; steps < REAPING_STEPS; steps++) {
		struct handle_info info = {.mask = INFO_EXIT};
		// It also fails for a moment, in the middle of being collected.
		if (!ioctl(fate->handle, GET_INFO, &info) && info.mask & INFO_EXIT)
			return info.exit_code;
		bh_sleep(REAPING_STEP);
	}
	return -1;
}

struct bh_ending bh_fate_ending(const struct bh_fate *fate)
{
	int status = wait_status(fate);
	struct bh_ending ending = {.cause = "unknown", .signal = -1, .status = -1};
	if (status >= 0 && WIFEXITED(status))
		ending = (struct bh_ending){"exit", -1, WEXITSTATUS(status)};
	else if (status >= 0)
		ending = (struct bh_ending){"signal", WTERMSIG(status), -1};
	if ((status < 0 || ending.signal == SIGKILL) && has_seen_a_kill(fate))
		ending.cause = "oom";
	// After its dump a VM exits with 1, aborts, or is ended by its alarm. If it went in another
	// way, the dump may be that of another node in the same folder.
	bool may_have_dumped = status < 0 || ending.status > 0 || ending.signal == SIGABRT ||
			       ending.signal == SIGALRM;
	if (may_have_dumped && has_new_dump(fate))
		ending.dump_path = fate->dump_path;
	return ending;
}
