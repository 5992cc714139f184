#include "peek.h"

#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

bool begin_peeking(void)
{
	probe.memory_fd = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
	return probe.memory_fd >= 0 || prctl(PR_GET_DUMPABLE) != 1;
}

void end_peeking(void)
{
	if (probe.memory_fd >= 0)
		close(probe.memory_fd);
}

static bool fill_bench(char *bench, struct extent wanted)
{
	long size = probe.memory_fd >= 0
			    ? kernel_call(SYS_pread64, (uint64_t)probe.memory_fd, (uintptr_t)bench,
					  wanted.size, wanted.start)
			    : kernel_call(SYS_pwrite64, (uint64_t)probe.channel_fd, wanted.start,
					  wanted.size, (uint64_t)(bench - (char *)probe.channel));
	return size == (long)wanted.size;
}

bool peeker_init(struct peeker *peeker)
{
	*peeker = (struct peeker){claim_bit(&probe.session->busy_benches, 1)};
	return peeker->bench >= 0;
}

void peeker_deinit(struct peeker *peeker)
{
	release_bit(&probe.session->busy_benches, peeker->bench);
}

// It reads ahead, but never into another page.
bool peek_bytes(struct peeker *peeker, uint64_t address, size_t size, void *out)
{
	char *bench = probe.memory_fd >= 0 ? probe.session->benches[peeker->bench]
					   : probe.channel->benches[peeker->bench];
	for (size_t done = 0, part = 0; done < size; done += part) {
		uint64_t at = address + done;
		if (!holds(peeker->held, at)) {
			uint64_t in_page = PAGE - at % PAGE;
			peeker->held = (struct extent){
				at, in_page < BH_BENCH_BYTES ? in_page : BH_BENCH_BYTES};
			if (at < PAGE || !fill_bench(bench, peeker->held)) {
				peeker->held.size = 0;
				return false;
			}
		}
		uint64_t offset = at - peeker->held.start;
		part = peeker->held.size - offset < size - done ? peeker->held.size - offset
								: size - done;
		memcpy((char *)out + done, bench + offset, part);
	}
	return true;
}

uint64_t peek(struct peeker *peeker, uint64_t address)
{
	uint64_t word = 0;
	return peek_bytes(peeker, address, sizeof(word), &word) ? word : 0;
}
