#include "os/live.h"

#include "base/file.h"
#include "base/units.h"
#include "os/holder.h"
#include "os/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <stdatomic.h>
#include <sys/uio.h>
#include <unistd.h>

// The kernel takes the target's mmap lock as it goes; short calls let the node's own mmap in.
#define LONGEST_READ (4 * BH_MIB)

static struct iovec remote(bh_addr address, size_t size)
{
	return (struct iovec){(void *)address, size}; // NOLINT(performance-no-int-to-ptr)
}

// A copy counts if a header is the same before and after it. On arm64 loads may pass each other,
// and a system call is not promised to keep them apart.
static void keep_order(void)
{
	atomic_thread_fence(memory_order_acquire);
}

// Older releases of gVisor lack the system call, and have only the file. The result and errno are
// those that the call would give.
static ssize_t read_file(pid_t pid, struct iovec to, const struct iovec *from, size_t count)
{
	BH_AUTO_FREE char *path = bh_format("/proc/%d/mem", pid);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0) {
		errno = errno == EACCES ? EPERM : errno == ENOENT ? ESRCH : errno;
		return -1;
	}
	size_t done = 0;
	for (size_t i = 0;
	     i < count && bh_file_read_at(fd, (uintptr_t)from[i].iov_base,
					  (char *)to.iov_base + done, from[i].iov_len);
	     i++)
		done += from[i].iov_len;
	close(fd);
	errno = EFAULT;
	return done ? (ssize_t)done : -1;
}

static ssize_t read_ranges(pid_t pid, struct iovec to, const struct iovec *from, size_t count)
{
	ssize_t got = process_vm_readv(pid, &to, 1, from, count, 0);
	return got < 0 && errno == ENOSYS ? read_file(pid, to, from, count) : got;
}

static bool live_read(struct bh_memory *self, bh_addr address, size_t size, void *out)
{
	struct bh_live *live = BH_CONTAINER(self, struct bh_live, memory);
	keep_order();
	for (size_t done = 0; done < size; done += LONGEST_READ) {
		struct iovec to = {(char *)out + done, bh_min(size - done, LONGEST_READ)};
		struct iovec from = remote(address + done, to.iov_len);
		if (read_ranges(live->pid, to, &from, 1) != (ssize_t)to.iov_len)
			return false;
	}
	return true;
}

static void live_gather(struct bh_memory *self, const bh_addr *addresses, size_t count, size_t size,
			void *out)
{
	struct bh_live *live = BH_CONTAINER(self, struct bh_live, memory);
	keep_order();
	struct iovec from[IOV_MAX];
	for (size_t done = 0; done < count;) {
		size_t batch = bh_min(count - done, IOV_MAX);
		for (size_t i = 0; i < batch; i++)
			from[i] = remote(addresses[done + i], size);
		struct iovec to = {(char *)out + done * size, batch * size};
		ssize_t got = read_ranges(live->pid, to, from, batch);
		size_t whole = got > 0 ? (size_t)got / size : 0;
		done += whole;
		if (whole < batch)
			memset((char *)out + done++ * size, 0, size);
	}
}

static uint64_t yama_scope(void)
{
	BH_AUTO_TEXT bh_text text = {0};
	bh_file_load("/proc/sys/kernel/yama/ptrace_scope", BH_KIB, &text);
	return strtoull(bh_text_string(&text), NULL, 10);
}

// A tracer attaches to single threads.
static uint64_t find_tracer(pid_t pid)
{
	bh_threads threads = {0};
	uint64_t tracer = 0;
	bh_procfs_threads(pid, &threads);
	BH_EACH(thread, threads)
		tracer =
			bh_max(tracer, bh_known(bh_procfs_status(thread->id, "TracerPid:", 0, 10)));
	free(threads.at);
	return tracer;
}

enum bh_tracer bh_find_tracer(pid_t pid)
{
	BH_AUTO_TEXT bh_text name = {0};
	uint64_t tracer = find_tracer(pid);
	if (!tracer || !bh_procfs_load((pid_t)tracer, "comm", &name))
		return BH_NO_TRACER;
	return strcmp(bh_text_string(&name), BH_HOLDER_NAME "\n") ? BH_OTHER_TRACER
								  : BH_HOLDER_TRACER;
}

// Rights in a user namespace end at its edge. The link to the target's takes those same rights to
// read, but its map of users does not, and reads as ours does if the two are one.
static bool is_outside_user_namespace(pid_t pid)
{
	BH_AUTO_TEXT bh_text ours = {0};
	BH_AUTO_TEXT bh_text theirs = {0};
	return bh_procfs_load(getpid(), "uid_map", &ours) &&
	       bh_procfs_load(pid, "uid_map", &theirs) &&
	       !strstr(bh_text_string(&ours), " 4294967295\n") &&
	       strcmp(bh_text_string(&ours), bh_text_string(&theirs)) != 0;
}

// In the order of the kernel's own checks.
struct bh_error *bh_live_denied(pid_t pid, const char *action)
{
	static const char privilege[] = "with sudo; in a container, add the SYS_PTRACE capability";
	uint64_t ours = bh_known(bh_procfs_status(getpid(), "CapEff:", 0, 16));
	uint64_t theirs = bh_known(bh_procfs_status(pid, "CapPrm:", 0, 16));
	uid_t uid = (uid_t)bh_procfs_status(pid, "Uid:", 1, 10);
	gid_t gid = (gid_t)bh_procfs_status(pid, "Gid:", 1, 10);
	uint64_t tracer = find_tracer(pid);
	uint64_t scope = yama_scope();
	bool is_capable = ours >> CAP_SYS_PTRACE & 1;
	BH_AUTO_FREE char *user = bh_procfs_user(pid);
	BH_AUTO_FREE char *cause = NULL;
	BH_AUTO_FREE char *fix = NULL;
	if (scope >= 3) {
		cause = bh_format("Yama's kernel.yama.ptrace_scope is 3");
		fix = bh_format("Only a reboot lowers that. Use a crash dump or a core instead");
	} else if (!tracer && is_outside_user_namespace(pid)) {
		cause = bh_format("it is outside our user namespace");
		fix = bh_format("Run beamheap in the node's own container, or on the host");
	} else if (!is_capable && uid != getuid()) {
		cause = bh_format("it belongs to user %s, and we lack CAP_SYS_PTRACE", user);
		fix = bh_format("Run beamheap as %s, or %s", user, privilege);
	} else if (!is_capable && gid != getgid()) {
		cause = bh_format("it runs with group id %u, and we with %u", gid, getgid());
		fix = bh_format("Run beamheap with that group, or %s", privilege);
	} else if (!is_capable && (theirs & ~ours)) {
		cause = bh_format("it holds a capability that we lack");
	} else if (!is_capable && scope) {
		cause = bh_format("Yama's kernel.yama.ptrace_scope is %d", (int)scope);
	} else if (tracer) {
		cause = bh_format("pid %d is already tracing it", (int)tracer);
		fix = bh_format("Detach that debugger, or wait for the other beamheap to end");
	} else if (!is_capable) {
		cause = bh_format("it is not dumpable, or a security policy forbids ptrace");
	} else {
		cause = bh_format("a security policy forbids ptrace");
		fix = bh_format("Check the seccomp, AppArmor or SELinux profile of this shell");
	}
	struct bh_error *error = bh_error_create(
		BH_FAILED, "cannot %s pid %d: permission denied (%s)", action, pid, cause);
	return fix ? bh_error_hint(error, "%s.", fix)
		   : bh_error_hint(error, "Run beamheap %s.", privilege);
}

// Permission is checked before the address is, so any address tells.
bool bh_live_is_denied(pid_t pid)
{
	struct bh_live live = {.pid = pid};
	return !live_read(&live.memory, BH_PAGE, 1, &(char){0}) && errno == EPERM;
}

struct bh_error *bh_live_init(struct bh_live *live, pid_t pid)
{
	*live = (struct bh_live){.memory = {.read = live_read, .gather = live_gather}, .pid = pid};
	// Or we would learn of one program from /proc, and read or stop another.
	if (!bh_procfs_is_ours())
		return bh_error_hint(
			bh_error_create(
				BH_FAILED,
				"/proc is not mounted, or is that of another pid namespace"),
			"With nsenter, give both --pid and --mount. From the host, neither is "
			"needed.");
	if (!bh_procfs_is_alive(pid))
		return bh_error_hint(
			bh_error_create(BH_FAILED, "no running program has pid %d", pid),
			"`beamheap nodes` lists the VMs on this machine.");
	if (bh_live_is_denied(pid))
		return bh_live_denied(pid, "read");
	return bh_mappings_init(&live->mappings, pid);
}

void bh_live_deinit(struct bh_live *live)
{
	bh_mappings_deinit(&live->mappings);
}

struct bh_error *bh_live_check(struct bh_live *live)
{
	// A program that is ending loses its memory well before it becomes a zombie.
	char byte = 0;
	if (live_read(&live->memory, BH_PAGE, 1, &byte) || errno != ESRCH)
		return NULL;
	return bh_error_hint(
		bh_error_create(BH_FAILED, "pid %d exited while it was being read", live->pid),
		"If it wrote an erl_crash.dump or a core, that holds its last state.");
}
