#include "cli/max_memory.h"

#include "base/budget.h"
#include "base/file.h"
#include "base/parallel.h"
#include "base/units.h"
#include "cli/cli.h"
#include "cli/top/terminal.h"
#include "os/room.h"

#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

// What is resident of our program, its libraries and the VM's executable. The kernel can drop
// those pages at any time, so the smallest budgets need not make room for them.
#define CODE_BYTES (8 * BH_MIB)
#define TIGHT_BYTES (128 * BH_MIB)

static uint64_t max_memory_bytes; // as the user knows it

uint64_t bh_default_max_memory(void)
{
	struct rlimit space = {.rlim_cur = RLIM_INFINITY};
	struct rlimit data = {.rlim_cur = RLIM_INFINITY};
	getrlimit(RLIMIT_AS, &space);
	getrlimit(RLIMIT_DATA, &data);
	return bh_min(bh_room_free_bytes(), bh_min(space.rlim_cur, data.rlim_cur)) / 2;
}

static int drop_pages(struct dl_phdr_info *object, size_t size, void *context)
{
	(void)size, (void)context;
	uintptr_t page = (uintptr_t)getpagesize();
	for (const ElfW(Phdr) *segment = object->dlpi_phdr;
	     segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
		uintptr_t start = bh_round_up(object->dlpi_addr + segment->p_vaddr, page);
		uintptr_t end =
			(object->dlpi_addr + segment->p_vaddr + segment->p_filesz) / page * page;
		if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) && start < end)
			// NOLINTNEXTLINE(performance-no-int-to-ptr)
			madvise((void *)start, end - start, MADV_DONTNEED);
	}
	return 0;
}

void bh_impose_budget(struct bh_options *options)
{
	max_memory_bytes = options->max_memory_bytes;
	options->max_memory_bytes =
		bh_max(bh_less(max_memory_bytes, CODE_BYTES), bh_min(max_memory_bytes, CODE_BYTES));
	bh_budget_set(options->max_memory_bytes);
	options->jobs = bh_budget_jobs(options->jobs);
	bh_allow_jobs(options->jobs);
	// Loading has touched megabytes of libraries that most commands never use again.
	if (max_memory_bytes < TIGHT_BYTES)
		dl_iterate_phdr(drop_pages, NULL);
}

void bh_volunteer_for_oom(void)
{
	int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
	if (fd < 0)
		return;
	bh_file_write(fd, "1000", 4);
	close(fd);
}

// The kernel lets go of the threads that we hold, and a file has no name until it is whole.
_Noreturn void bh_out_of_memory(size_t size)
{
	static atomic_flag is_leaving = ATOMIC_FLAG_INIT;
	while (atomic_flag_test_and_set(&is_leaving))
		pause();
	bh_leave_screen();
	fputs("beamheap: out of memory", stderr);
	if (bh_budget_refuses(size)) {
		fprintf(stderr, ": this does not fit in --max-memory, which is %s\n",
			bh_show_size(max_memory_bytes).text);
		if (bh_budget_file_bytes() >= bh_budget_bytes() / 4)
			fprintf(stderr,
				"  Files in memory (tmpfs) take %s of it. Put -o and TMPDIR on a "
				"disk.\n",
				bh_show_size(bh_budget_file_bytes()).text);
		fputs("  Raise that, or read a snapshot from `beamheap snap` on a larger "
		      "machine.\n",
		      stderr);
	} else {
		if (size)
			fprintf(stderr, " (asked for %zu bytes)", size);
		fputs("\n  Lower --max-memory, or take a snapshot and read it on a larger "
		      "machine.\n",
		      stderr);
	}
	_exit(BH_EXIT_FAILED);
}
