// The ways in: an injected dlopen, LD_PRELOAD, or erlang:load_nif/2. And the way out.
#include "handover.h"
#include "keeper.h"
#include "libraries.h"
#include "table.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define LAUNCH_WAIT (5 * SECOND)
#define EXIT_WAIT (2 * SECOND)
#define SMALL_TAG 15

struct probe probe;

static bool is_ready;

// The seals keep anyone from shrinking the file under the VM.
static bool make_channel(void)
{
	struct rlimit limit; // exceeding it is a signal
	if (getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_cur < sizeof(*probe.channel))
		return false;
	int fd = (int)kernel_call(SYS_memfd_create, (uintptr_t)BH_CHANNEL_NAME,
				  MFD_CLOEXEC | MFD_ALLOW_SEALING, 0, 0);
	if (fd < 0)
		return false;
	probe.channel_fd = fd;
	probe.channel =
		ftruncate(fd, sizeof(*probe.channel)) ||
				fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)
			? MAP_FAILED
			: mmap(NULL, sizeof(*probe.channel), PROT_READ | PROT_WRITE, MAP_SHARED, fd,
			       0);
	if (probe.channel == MAP_FAILED)
		close(fd);
	return probe.channel != MAP_FAILED;
}

static bool set_up(bool is_starting)
{
	probe.session = mmap(NULL, sizeof(*probe.session), PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (probe.session == MAP_FAILED)
		return false;
	if (!madvise(probe.session, sizeof(*probe.session), MADV_WIPEONFORK) && find_own_places() &&
	    make_channel()) {
		probe.inbox.mark = (uintptr_t)&probe.inbox ^ BH_INBOX_MARK;
		if (start_keeper(is_starting)) {
			probe.channel->inbox = (uintptr_t)&probe.inbox;
			return true;
		}
		munmap(probe.channel, sizeof(*probe.channel));
		close(probe.channel_fd);
	}
	munmap(probe.session, sizeof(*probe.session));
	return false;
}

// The VM's own children do not get the probe. beamheap put it first in the list.
static void clean_environment(void)
{
	const char *list = getenv("LD_PRELOAD");
	const char *rest = list ? strchr(list, ':') : NULL;
	if (rest)
		setenv("LD_PRELOAD", rest + 1, 1);
	else
		unsetenv("LD_PRELOAD");
	unsetenv(BH_LAUNCH_VARIABLE);
}

// Open for reading too, so that a tracer that has ended causes no SIGPIPE.
static void await_tracer(const char *launch)
{
	uint64_t invitation = 0;
	const char *pipe = launch;
	for (; *pipe >= '0' && *pipe <= '9'; pipe++)
		invitation = invitation * 10 + (uint64_t)(*pipe - '0');
	int fd = open(pipe, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	pid_t pid = getpid();
	if (fd < 0)
		return;
	hand_over_memory(invitation);
	if (write(fd, &pid, sizeof(pid)) == sizeof(pid))
		wait_while(&probe.channel->order_number, 0, LAUNCH_WAIT);
	close(fd);
}

__attribute__((constructor)) static void on_load(void)
{
	if (!is_in_vm())
		return;
	int error = errno;
	const char *launch = getenv(BH_LAUNCH_VARIABLE);
	is_ready = set_up(launch);
	if (launch && is_ready)
		await_tracer(launch);
	if (launch)
		clean_environment();
	errno = error;
}

// Addresses can be given names only while the VM is there. Without this, the last events before a
// halt or a fatal allocation would have none.
__attribute__((destructor)) static void on_exit_of_vm(void)
{
	if (!is_ready || !probe.session->is_on)
		return;
	uint32_t number = probe.channel->order_number;
	probe.channel->is_exiting = true;
	ring(&probe.channel->tracer_bell);
	wait_while(&probe.channel->order_number, number, EXIT_WAIT);
}

// The argument is the invitation, as a small integer.
static int load(void *environment, void **data, uint64_t argument)
{
	(void)environment;
	(void)data;
	if (!is_ready)
		return 1;
	hand_over_memory(argument % 16 == SMALL_TAG ? argument / 16 : 0);
	probe.channel->invited_ns = now_ns();
	return 0;
}

static int upgrade(void *environment, void **data, void **old_data, uint64_t argument)
{
	(void)old_data;
	return load(environment, data, argument);
}

// ErlNifEntry, as of version 2.4 of the interface, which every later VM accepts.
static struct nif_entry {
	int major, minor;
	const char *module;
	int function_count;
	const void *functions;
	__typeof__(load) *load, *reload;
	__typeof__(upgrade) *upgrade;
	void *unload;
	const char *variant;
} entry = {2, 4, BH_PROBE_MODULE, .load = load, .upgrade = upgrade, .variant = "beam.vanilla"};

__attribute__((visibility("default"))) struct nif_entry *nif_init(void);

struct nif_entry *nif_init(void)
{
	return &entry;
}
