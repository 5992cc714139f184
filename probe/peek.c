#include "peek.h"

#include <string.h>

bool copy_to_channel(char *place, uint64_t address, size_t size)
{
	return kernel_call(SYS_pwrite64, (uint64_t)probe.channel_fd, address, size,
			   (uint64_t)(place - (char *)probe.channel)) == (long)size;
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
	char *bench = probe.channel->benches[peeker->bench];
	for (size_t done = 0, part = 0; done < size; done += part) {
		uint64_t at = address + done;
		if (!holds(peeker->held, at)) {
			uint64_t in_page = PAGE - at % PAGE;
			peeker->held = (struct extent){
				at, in_page < BH_BENCH_BYTES ? in_page : BH_BENCH_BYTES};
			if (at < PAGE || !copy_to_channel(bench, at, peeker->held.size)) {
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
