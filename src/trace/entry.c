#include "trace/entry.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/spawn.h"
#include "base/units.h"
#include "os/dynamic.h"
#include "os/inject.h"
#include "os/procfs.h"
#include "trace/image.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xxhash.h>

#define STEP_WAIT (3 * BH_SECOND)
#define MEMORY_FILE_FLAGS (MFD_CLOEXEC | MFD_ALLOW_SEALING)

static bool holds(int fd, struct bh_bytes bytes)
{
	BH_AUTO_FREE char *own = bh_alloc(bytes.size, 1);
	errno = EINVAL;
	return bh_file_read_at(fd, 0, own, bytes.size) && !memcmp(own, bytes.at, bytes.size);
}

// One that is sealed against writes may be mapped already: an earlier attempt got this far. A new
// one may have another seal, as it does under vm.memfd_noexec.
static bool fill(int fd)
{
	struct bh_bytes library = bh_probe_library();
	int seals = fcntl(fd, F_GET_SEALS);
	if (seals < 0)
		return false;
	if (seals & F_SEAL_WRITE)
		return holds(fd, library);
	return bh_file_write(fd, library.at, library.size) &&
	       !fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW);
}

// A filter may answer a call with a kill. The JIT makes a memory file of its own where it can,
// which shows that this one call is allowed; the VM makes the probe's other calls anyway.
static struct bh_error *check_seccomp(const struct bh_live *live)
{
	bool is_safe = bh_procfs_status(live->pid, "Seccomp:", 0, 10) != SECCOMP_MODE_FILTER;
	BH_EACH(mapping, live->mappings)
		is_safe |= bh_starts_with(mapping->name, "/memfd:");
	return is_safe ? NULL
		       : bh_error_hint(
				 bh_error_create(BH_FAILED,
						 "pid %d runs under a seccomp filter, which might "
						 "end it for the probe's call of memfd_create",
						 live->pid),
				 "If the filter allows that call, as Docker's and Kubernetes' do, "
				 "add --ignore-seccomp.");
}

static struct bh_error *blocked(pid_t pid, const char *what)
{
	return bh_error_hint(
		bh_error_create(BH_FAILED,
				"pid %d did not %s: a security policy or a limit forbids it. The "
				"node is unharmed",
				pid, what),
		"With --via-nif DIR the node loads the probe from a file, as it does any NIF.");
}

// The node's loader knows a library by its path, and the node may have another build of the probe.
static char *name_for_build(const char *stem)
{
	struct bh_bytes library = bh_probe_library();
	return bh_format("%s-%016" PRIx64, stem, (uint64_t)XXH3_64bits(library.at, library.size));
}

static struct bh_error *inject(struct bh_injector *injector, struct bh_link *link,
			       bh_addr system_call, bh_addr load)
{
	pid_t pid = injector->live.pid;
	BH_AUTO_FREE char *name = name_for_build("beamheap-probe");
	int number = 0;
	int fd = bh_open_memory_file(pid, name, &number);
	if (fd < 0)
		BH_TRY(bh_inject_call(injector, system_call, SYS_memfd_create, name,
				      MEMORY_FILE_FLAGS));
	for (uint64_t end = bh_now_ns() + STEP_WAIT; fd < 0 && bh_now_ns() < end; bh_sleep(BH_MS))
		fd = bh_open_memory_file(pid, name, &number);
	struct bh_error *error =
		fd < 0 || fill(fd) ? NULL
				   : bh_error_system("cannot write the probe for pid %d", pid);
	close(fd);
	BH_TRY(error);
	BH_TRY(bh_live_check(&injector->live));
	if (fd < 0)
		return blocked(pid, "make a memory file");
	// The file stays open, because the loader knows a library by this path from now on.
	BH_AUTO_FREE char *path = bh_format("/proc/self/fd/%d", number);
	BH_TRY(bh_inject_call(injector, load, 0, path, RTLD_NOW));
	for (uint64_t end = bh_now_ns() + STEP_WAIT; !link->channel && bh_now_ns() < end;
	     bh_sleep(BH_MS))
		BH_TRY(bh_link_init(link, pid, 0));
	BH_TRY(bh_live_check(&injector->live));
	return link->channel ? NULL : blocked(pid, "start the probe");
}

struct bh_error *bh_enter_by_injection(struct bh_link *link, pid_t pid, bool ignores_seccomp)
{
	struct bh_injector injector;
	struct bh_error *error = bh_injector_init(&injector, pid);
	if (!error && !ignores_seccomp)
		error = check_seccomp(&injector.live);
	bh_addr system_call = error ? 0 : bh_dynamic_find(&injector.live, "syscall");
	bh_addr load = error ? 0 : bh_dynamic_find(&injector.live, "dlopen");
	if (!error && !(system_call && load))
		error = bh_error_create(
			BH_FAILED,
			"pid %d has no dlopen; a VM that is linked statically cannot be traced",
			pid);
	if (!error)
		error = inject(&injector, link, system_call, load);
	bh_injector_deinit(&injector);
	return error;
}

// They hold no secret, and the node may be another user's.
static struct bh_error *write_public(const char *stem, const char *ending, struct bh_bytes bytes)
{
	BH_AUTO_FREE char *path = bh_format("%s%s", stem, ending);
	return bh_file_replace(path, bytes, BH_FILE_PUBLIC);
}

// The node has another working folder, so it is given the whole path.
static struct bh_error *find_stem(const char *folder, char **stem)
{
	struct bh_location place;
	struct bh_error *error = bh_location_init(&place, folder, BH_FOLLOW_LINK);
	if (error)
		return bh_error_wrap(error, "cannot use the folder %s", folder);
	BH_AUTO_FREE char *whole = S_ISDIR(place.status.st_mode) ? bh_path_of(place.file) : NULL;
	if (whole)
		*stem = bh_format("%s/" BH_PROBE_MODULE, whole);
	else
		error = bh_error_create(BH_FAILED, "cannot use the folder %s: %s", folder,
					strerror(place.file < 0 ? ENOENT : ENOTDIR));
	bh_location_deinit(&place);
	return error;
}

struct bh_error *bh_write_nif(const char *folder, uint64_t invitation, char **stem, char **library)
{
	BH_TRY(find_stem(folder, stem));
	*library = name_for_build(*stem);
	BH_AUTO_TEXT bh_text module = {0};
	bh_probe_module(invitation, &module);
	BH_TRY(write_public(*stem, ".beam", (struct bh_bytes){module.at, module.count}));
	return write_public(*library, ".so", bh_probe_library());
}

static void make_environment(const struct bh_launch *launch, bh_strings *variables)
{
	const char *others = getenv("LD_PRELOAD");
	bh_strings_add(variables, "LD_PRELOAD=/proc/%d/fd/%d%s%s", getpid(), launch->library,
		       others ? ":" : "", others ? others : "");
	bh_strings_add(variables, BH_LAUNCH_VARIABLE "=%" PRIu64 "/proc/%d/fd/%d",
		       launch->invitation.number, getpid(), launch->pipe[1]);
	for (char **variable = environ; *variable; variable++) {
		if (!bh_starts_with(*variable, "LD_PRELOAD=") &&
		    !bh_starts_with(*variable, BH_LAUNCH_VARIABLE "="))
			bh_strings_add(variables, "%s", *variable);
	}
	BH_PUSH(*variables, NULL);
}

struct bh_error *bh_launch_init(struct bh_launch *launch, char *const *command)
{
	*launch = (struct bh_launch){.library = memfd_create("beamheap-probe", MEMORY_FILE_FLAGS),
				     .pipe = {-1, -1}};
	bh_invitation_init(&launch->invitation, true);
	if (launch->library < 0 || !fill(launch->library) ||
	    pipe2(launch->pipe, O_CLOEXEC | O_NONBLOCK))
		return bh_error_system("cannot prepare the probe");
	bh_strings variables = {0};
	make_environment(launch, &variables);
	struct bh_error *error = bh_spawn(&launch->pid, command, variables.at, NULL)
					 ? NULL
					 : bh_error_system("cannot run %s", command[0]);
	bh_strings_deinit(&variables);
	return error;
}

void bh_launch_deinit(struct bh_launch *launch)
{
	bh_invitation_deinit(&launch->invitation);
	close(launch->library);
	close(launch->pipe[0]);
	close(launch->pipe[1]);
}

// The number stays taken, or a VM would write to whatever we opened next.
void bh_launch_stop_listening(struct bh_launch *launch)
{
	int folder = open("/", O_PATH | O_CLOEXEC);
	dup3(folder, launch->pipe[1], O_CLOEXEC);
	close(folder);
	bh_invitation_deinit(&launch->invitation);
}

pid_t bh_launch_next(struct bh_launch *launch, uint64_t limit_ns)
{
	pid_t pid = 0;
	poll(&(struct pollfd){launch->pipe[0], POLLIN}, 1, (int)(limit_ns / BH_MS));
	return read(launch->pipe[0], &pid, sizeof(pid)) == sizeof(pid) ? pid : 0;
}

bool bh_launch_is_running(struct bh_launch *launch)
{
	if (launch->pid && waitpid(launch->pid, &launch->status, WNOHANG))
		launch->pid = 0;
	return launch->pid;
}
