#include "trace/link.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "target/live.h"
#include "target/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ANSWER_WAIT (10 * BH_SECOND)
#define FAREWELL_WAIT BH_SECOND
#define WAIT_STEP (20 * BH_MS)

static void list_memory_files(pid_t pid, const char *name, bh_ids *numbers)
{
	BH_AUTO_FREE char *path = bh_format("/proc/%d/fd", pid);
	BH_AUTO_FREE char *wanted = bh_format("/memfd:%s (deleted)", name);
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

static int open_number(pid_t pid, uint32_t number)
{
	BH_AUTO_FREE char *path = bh_format("/proc/%d/fd/%u", pid, number);
	return open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

int bh_open_memory_file(pid_t pid, const char *name, int *number)
{
	bh_ids numbers = {0};
	list_memory_files(pid, name, &numbers);
	*number = numbers.count ? (int)numbers.at[0] : -1;
	free(numbers.at);
	return *number < 0 ? -1 : open_number(pid, (uint32_t)*number);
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

static bool ask(struct bh_link *link, _Atomic uint32_t *question, _Atomic uint32_t *answer,
		uint64_t limit_ns)
{
	uint32_t number = ring(question);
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
	struct bh_link *link = BH_CONTAINER(self, struct bh_link, memory);
	struct bh_channel *channel = link->channel;
	bool is_read = true;
	pthread_mutex_lock(&link->lock);
	for (size_t done = 0; is_read && done < size; done += BH_WINDOW_BYTES) {
		size_t part = bh_min(size - done, BH_WINDOW_BYTES);
		channel->read_address = address + done;
		channel->read_size = part;
		link->is_mute = link->is_mute || !ask(link, &channel->read_number,
						      &channel->read_answer, ANSWER_WAIT);
		is_read = !link->is_mute && channel->is_read;
		if (is_read)
			memcpy((char *)out + done, channel->window, part);
	}
	pthread_mutex_unlock(&link->lock);
	return is_read;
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
	close(link->fd);
}

struct bh_error *bh_link_init(struct bh_link *link, pid_t pid, bool needs_reads)
{
	*link = (struct bh_link){pid, .memory = {read_through}, .lock = PTHREAD_MUTEX_INITIALIZER};
	BH_AUTO_FREE char *folder = bh_format("/proc/%d/fd/0", pid);
	if (readlink(folder, &(char){0}, 1) < 0 && errno == EACCES)
		return bh_live_denied(pid, "trace");
	// There are several if the probe came in more than one way.
	bh_ids numbers = {0};
	list_memory_files(pid, BH_CHANNEL_NAME, &numbers);
	for (size_t i = 0; i < numbers.count && !link->channel; i++) {
		link->fd = open_number(pid, numbers.at[i]);
		link->channel = map_channel(link->fd);
		if (!link->channel || (needs_reads && !link->channel->serves_reads))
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
	link->channel->order = (struct bh_order){0};
	ask(link, &link->channel->order_number, &link->channel->order_answer, FAREWELL_WAIT);
	close_channel(link);
}

struct bh_error *bh_link_order(struct bh_link *link, struct bh_order order)
{
	link->channel->order = order;
	if (!ask(link, &link->channel->order_number, &link->channel->order_answer, ANSWER_WAIT))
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
