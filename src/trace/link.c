#include "trace/link.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"
#include "os/live.h"
#include "os/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#define ANSWER_WAIT (10 * BH_SECOND)
#define FAREWELL_WAIT BH_SECOND
#define WAIT_STEP (20 * BH_MS)

static char *memory_file_path(const char *name)
{
	return bh_format("/memfd:%s (deleted)", name);
}

static void list_memory_files(pid_t pid, const char *name, bh_ids *numbers)
{
	BH_AUTO_FREE char *path = bh_format("/proc/%d/fd", pid);
	BH_AUTO_FREE char *wanted = memory_file_path(name);
	DIR *folder = opendir(path);
	for (struct dirent *entry = NULL; folder && (entry = readdir(folder));) {
		char target[NAME_MAX];
		ssize_t size = readlinkat(dirfd(folder), entry->d_name, target, sizeof(target));
		if (size > 0 && bh_bytes_are((struct bh_bytes){target, (size_t)size}, wanted))
			BH_PUSH(*numbers, (uint32_t)strtoul(entry->d_name, NULL, 10));
	}
	if (folder)
		closedir(folder);
}

// The node can put another file at that number at any time, or give any file that name. So we take
// hold of the file, look at what we hold, and only then open it.
static int open_number(pid_t pid, uint32_t number, const char *name)
{
	BH_AUTO_FREE char *path = bh_format("/proc/%d/fd/%u", pid, number);
	BH_AUTO_FREE char *wanted = memory_file_path(name);
	int held = open(path, O_PATH | O_CLOEXEC);
	if (held < 0)
		return -1;
	BH_AUTO_FREE char *found = bh_path_of(held);
	struct stat status;
	struct statfs system;
	int fd = found && !strcmp(found, wanted) && !fstat(held, &status) &&
				 S_ISREG(status.st_mode) && !fstatfs(held, &system) &&
				 system.f_type == TMPFS_MAGIC
			 ? bh_reopen(held, O_RDWR | O_NONBLOCK)
			 : -1;
	close(held);
	// Any other file of a tmpfs has this one seal from the start.
	int seals = fd < 0 ? -1 : fcntl(fd, F_GET_SEALS);
	if (seals >= 0 && seals != F_SEAL_SEAL)
		return fd;
	if (fd >= 0)
		close(fd);
	return -1;
}

int bh_open_memory_file(pid_t pid, const char *name, int *number)
{
	bh_ids numbers = {0};
	int fd = -1;
	list_memory_files(pid, name, &numbers);
	for (size_t i = 0; i < numbers.count && fd < 0; i++) {
		fd = open_number(pid, numbers.at[i], name);
		*number = (int)numbers.at[i];
	}
	free(numbers.at);
	return fd;
}

static void wait_on(_Atomic uint32_t *word, uint32_t seen, uint64_t ns)
{
	syscall(SYS_futex, word, FUTEX_WAIT, seen,
		&(struct timespec){(time_t)(ns / BH_SECOND), (long)(ns % BH_SECOND)});
}

static uint32_t ring(_Atomic uint32_t *word)
{
	uint32_t number = atomic_fetch_add(word, 1) + 1;
	syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX);
	return number;
}

// Has the probe look in its inbox.
static bool ask(struct bh_link *link, uint64_t limit_ns)
{
	_Atomic uint32_t *answer = &link->channel->order_answer;
	uint32_t number = ring(&link->channel->order_number);
	ring(&link->channel->probe_bell);
	uint64_t start = bh_now_ns();
	for (uint32_t seen = 0; (seen = *answer) != number; wait_on(answer, seen, WAIT_STEP)) {
		uint64_t waited = bh_now_ns() - start;
		if (waited > limit_ns || (waited > WAIT_STEP && !bh_procfs_is_alive(link->pid)))
			return false;
	}
	return true;
}

static bool read_through(struct bh_memory *self, bh_addr address, size_t size, void *out)
{
	return bh_file_read_at(BH_CONTAINER(self, struct bh_link, memory)->memory_fd, address, out,
			       size);
}

// A file that could shrink would turn our reads into faults.
static struct bh_channel *map_channel(int fd)
{
	struct stat status;
	int seals = fcntl(fd, F_GET_SEALS);
	void *channel = seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &status) ||
					status.st_size != sizeof(struct bh_channel)
				? MAP_FAILED
				: mmap(NULL, sizeof(struct bh_channel), PROT_READ | PROT_WRITE,
				       MAP_SHARED, fd, 0);
	return channel == MAP_FAILED ? NULL : channel;
}

static void close_channel(struct bh_link *link)
{
	if (link->channel)
		munmap(link->channel, sizeof(*link->channel));
	link->channel = NULL;
	if (link->fd >= 0)
		close(link->fd);
}

struct bh_error *bh_link_init(struct bh_link *link, pid_t pid, uint64_t invited_ns)
{
	*link = (struct bh_link){.pid = pid, .memory_fd = -1, .memory.read = read_through};
	BH_AUTO_FREE char *folder = bh_format("/proc/%d/fd/0", pid);
	if (readlink(folder, &(char){0}, 1) < 0 && errno == EACCES)
		return bh_live_denied(pid, "trace");
	// There are several if the probe came in more than one way.
	bh_ids numbers = {0};
	list_memory_files(pid, BH_CHANNEL_NAME, &numbers);
	for (size_t i = 0; i < numbers.count && !link->channel; i++) {
		link->fd = open_number(pid, numbers.at[i], BH_CHANNEL_NAME);
		link->channel = map_channel(link->fd);
		if (!link->channel || !link->channel->inbox ||
		    link->channel->invited_ns < invited_ns)
			close_channel(link);
	}
	free(numbers.at);
	if (!link->channel || !fcntl(link->fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}))
		return NULL;
	close_channel(link);
	return bh_error_hint(
		bh_error_create(BH_FAILED, "another beamheap is already tracing pid %d", pid),
		"A node takes one tracer at a time. End that one, or wait for it.");
}

void bh_link_deinit(struct bh_link *link)
{
	if (!link->channel)
		return;
	ask(link, FAREWELL_WAIT);
	close_channel(link);
	if (link->memory_fd >= 0)
		close(link->memory_fd);
	link->memory_fd = -1;
}

// With our own right we do not touch what the node sent, which could be any file.
struct bh_error *bh_link_admit(struct bh_link *link, int sent_fd)
{
	BH_AUTO_FREE char *path = bh_format("/proc/%d/mem", link->pid);
	link->memory_fd = open(path, O_RDWR | O_CLOEXEC);
	if (link->memory_fd < 0 && sent_fd < 0)
		return errno == EACCES || errno == EPERM ? bh_live_denied(link->pid, "trace")
							 : bh_error_system("cannot open %s", path);
	if (link->memory_fd < 0)
		link->memory_fd = sent_fd;
	else if (sent_fd >= 0)
		close(sent_fd);
	return NULL;
}

static bool fill_inbox(struct bh_link *link, struct bh_order order)
{
	bh_addr address = link->channel->inbox;
	struct bh_inbox inbox = {
		.mark = address ^ BH_INBOX_MARK, .layout = link->layout, .order = order};
	return inbox.mark && bh_peek(&link->memory, address) == inbox.mark &&
	       pwrite(link->memory_fd, &inbox, sizeof(inbox), (off_t)address) == sizeof(inbox);
}

struct bh_error *bh_link_order(struct bh_link *link, struct bh_order order,
			       struct bh_probe_layout layout)
{
	link->layout = layout;
	if (!fill_inbox(link, order))
		return bh_error_create(BH_FAILED,
				       bh_procfs_is_alive(link->pid)
					       ? "cannot write to the probe in pid %d"
					       : "pid %d exited",
				       link->pid);
	if (!ask(link, ANSWER_WAIT))
		return bh_error_create(
			BH_FAILED,
			bh_procfs_is_alive(link->pid)
				? "the probe in pid %d does not answer; the node may be stopped"
				: "pid %d exited",
			link->pid);
	if (link->channel->refusal == BH_FOREIGN_TABLE)
		return bh_error_hint(bh_error_create(BH_FAILED,
						     "the probe left pid %d as it was: something "
						     "else has hooked its allocators",
						     link->pid),
				     "If another beamheap is tracing it, end that one first.");
	if (link->channel->refusal == BH_NO_SAFE_READS)
		return bh_error_hint(
			bh_error_create(BH_FAILED,
					"the probe left pid %d as it was: it cannot open "
					"/proc/self/mem, through which it reads stacks",
					link->pid),
			"The node needs /proc, and a file descriptor to spare.");
	if (link->channel->refusal)
		return bh_error_hint(
			bh_error_create(BH_FAILED,
					"the probe left pid %d as it was: this build of the VM "
					"calls its allocators in a way that it does not know",
					link->pid),
			"`beamheap why %d --over 10s` needs no probe, and shows what grows.",
			link->pid);
	return NULL;
}

void bh_link_wait(struct bh_link *link, uint32_t seen, uint64_t limit_ns)
{
	wait_on(&link->channel->tracer_bell, seen, limit_ns);
}

void bh_link_release(struct bh_link *link)
{
	ring(&link->channel->is_released);
}
