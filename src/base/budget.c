#include "base/budget.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define MIB ((uint64_t)1 << 20)
#define ROOMY (128 * MIB) // from here on, buffers have their usual sizes
#define MOST_HALVINGS 4
#define BYTES_PER_JOB (64 * MIB)
#define RESERVE_SHARE 10
#define LARGEST_RESERVE (128 * MIB)
#define STEPS_IN_RESERVE 4
#define STACK_BYTES (MIB / 4) // of a thread; nothing recurses on its input
// glibc raises its threshold for mapping a block up to this, and keeps twice as much when it is
// freed, in each arena.
#define LARGEST_UNMAPPED (32 * MIB)
#define UNMAPPED_SHARE 128
#define DATA_FIELD 5 // of /proc/self/statm, from 0

// A sanitizer's runtime defines this. It maps terabytes for its own use, so the kernel cannot limit
// such a build. Its allocator's count stands in for the kernel's, and all that asks for room works
// as usual.
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));

// The budget is the process's, as its limits are.
static struct {
	uint64_t bytes, reserve_bytes;
	unsigned halvings;
	bool is_set, is_enforced;
	struct rlimit inherited;
	_Atomic uint64_t written_bytes, file_bytes;
	_Atomic int64_t mapped_bytes;
} budget = {.bytes = UINT64_MAX, .reserve_bytes = UINT64_MAX};

static uint64_t least(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static bool is_sanitized(void)
{
	return __sanitizer_get_current_allocated_bytes;
}

// Nothing that measures may allocate, since it also explains a failed allocation.
static void load_text(const char *path, char *text, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t got = fd < 0 ? 0 : read(fd, text, size - 1);
	text[got > 0 ? got : 0] = '\0';
	if (fd >= 0)
		close(fd);
}

// What counts against RLIMIT_DATA, or 0 under gVisor.
static uint64_t limited_bytes(void)
{
	char text[160];
	char *at = text;
	uint64_t pages = 0;
	load_text("/proc/self/statm", text, sizeof(text));
	for (int field = 0; field <= DATA_FIELD; field++)
		pages = strtoull(at, &at, 10);
	return pages * (uint64_t)getpagesize();
}

static uint64_t measure_data(void)
{
	if (is_sanitized())
		return __sanitizer_get_current_allocated_bytes() + (uint64_t)budget.mapped_bytes;
	if (budget.is_enforced)
		return limited_bytes();
	char text[1024];
	// gVisor has the figure only in this slower file.
	load_text("/proc/self/status", text, sizeof(text));
	const char *at = strstr(text, "VmData:");
	return at ? strtoull(at + strlen("VmData:"), NULL, 10) << 10 : 0;
}

// A file may be open twice, and then its descriptors follow each other.
static uint64_t size_in_memory(int fd, struct stat *last)
{
	struct stat status;
	struct statfs system;
	bool counts = !fstat(fd, &status) && S_ISREG(status.st_mode) && !status.st_nlink &&
		      !fstatfs(fd, &system) && system.f_type == TMPFS_MAGIC;
	if (!counts || (status.st_dev == last->st_dev && status.st_ino == last->st_ino))
		return 0;
	*last = status;
	return (uint64_t)status.st_blocks * S_BLKSIZE;
}

static uint64_t measure_files(void)
{
	_Alignas(struct dirent64) char entries[1024];
	struct stat last = {0};
	uint64_t bytes = 0;
	int folder = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (folder < 0)
		return 0;
	for (ssize_t size = 0; (size = getdents64(folder, entries, sizeof(entries))) > 0;) {
		for (const char *at = entries; at < entries + size;) {
			const struct dirent64 *entry = (const struct dirent64 *)at;
			long fd = strtol(entry->d_name, NULL, 10);
			bytes += fd > STDERR_FILENO ? size_in_memory((int)fd, &last) : 0;
			at += entry->d_reclen;
		}
	}
	close(folder);
	return bytes;
}

void bh_budget_lift(void)
{
	if (budget.is_enforced)
		setrlimit(RLIMIT_DATA, &budget.inherited);
}

void bh_budget_impose(void)
{
	if (!budget.is_enforced)
		return;
	// To the kernel, a limit of 0 is none.
	uint64_t bytes = budget.bytes > budget.file_bytes ? budget.bytes - budget.file_bytes : 1;
	setrlimit(RLIMIT_DATA, &(struct rlimit){.rlim_cur = least(bytes, budget.inherited.rlim_cur),
						.rlim_max = budget.inherited.rlim_max});
}

static void count_files(void)
{
	uint64_t bytes = measure_files();
	if (atomic_exchange(&budget.file_bytes, bytes) != bytes)
		bh_budget_impose();
}

static uint64_t unused_bytes(void)
{
	if (budget.file_bytes)
		count_files();
	return budget.bytes - least(measure_data() + budget.file_bytes, budget.bytes);
}

// The kernel counts what malloc keeps for later, and the whole of each stack.
static void waste_little(void)
{
	pthread_attr_t settings;
	if (is_sanitized() || pthread_attr_init(&settings))
		return;
	pthread_attr_setstacksize(&settings, STACK_BYTES);
	pthread_setattr_default_np(&settings);
	pthread_attr_destroy(&settings);
	if (budget.bytes / UNMAPPED_SHARE >= LARGEST_UNMAPPED)
		return;
	mallopt(M_MMAP_THRESHOLD, (int)(budget.bytes / UNMAPPED_SHARE));
	mallopt(M_TRIM_THRESHOLD, (int)(budget.bytes / UNMAPPED_SHARE * 2));
	mallopt(M_ARENA_MAX, (int)(budget.bytes / ROOMY + 1));
}

void bh_budget_set(uint64_t bytes)
{
	if (!budget.is_set && getrlimit(RLIMIT_DATA, &budget.inherited))
		return;
	budget.is_set = true;
	// gVisor applies the limit to no mapping. It also has one set of limits for all that its
	// runtime starts, so lowering ours could lower the node's.
	budget.is_enforced = !is_sanitized() && limited_bytes();
	budget.bytes = bytes;
	budget.reserve_bytes = least(bytes / RESERVE_SHARE, LARGEST_RESERVE);
	budget.halvings = 0;
	while (budget.halvings < MOST_HALVINGS && bytes < ROOMY >> budget.halvings)
		budget.halvings++;
	waste_little();
	bh_budget_impose();
}

uint64_t bh_budget_bytes(void)
{
	return budget.bytes;
}

uint64_t bh_budget_file_bytes(void)
{
	return budget.file_bytes;
}

uint64_t bh_budget_room(void)
{
	if (!budget.is_set)
		return UINT64_MAX;
	uint64_t unused = unused_bytes();
	return unused - least(unused, budget.reserve_bytes);
}

static uint64_t step_bytes(void)
{
	return budget.reserve_bytes / STEPS_IN_RESERVE + 1;
}

bool bh_budget_fits(uint64_t bytes)
{
	return bytes < step_bytes() || bytes <= bh_budget_room();
}

bool bh_budget_is_due(uint64_t total_before, uint64_t total_after)
{
	// They differ in a bit that is worth a step, or half of one.
	return (total_before ^ total_after) >> (63 - __builtin_clzll(step_bytes()));
}

bool bh_budget_refuses(uint64_t bytes)
{
	if (!budget.is_set)
		return false;
	// malloc asks the kernel for up to a mebibyte more than it needs.
	uint64_t unused = unused_bytes();
	return unused < MIB + budget.reserve_bytes || bytes > unused - MIB;
}

size_t bh_budget_scale(size_t usual)
{
	return usual >> budget.halvings;
}

unsigned bh_budget_jobs(unsigned wanted)
{
	return budget.bytes < BYTES_PER_JOB ? 1
					    : (unsigned)least(wanted, budget.bytes / BYTES_PER_JOB);
}

// Asking which kind of file each write goes to would cost more than looking at all now and then.
bool bh_budget_admits_write(uint64_t bytes)
{
	uint64_t before = atomic_fetch_add(&budget.written_bytes, bytes);
	if (!budget.is_set || !bh_budget_is_due(before, before + bytes))
		return true;
	count_files();
	return !budget.file_bytes || bytes + step_bytes() <= unused_bytes();
}

void bh_budget_note_mapping(int64_t bytes)
{
	budget.mapped_bytes += bytes;
}
