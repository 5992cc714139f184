#include "source/capture/scan.h"

#define BATCH_SIZE 256 // their headers stay in the processor's cache

struct bh_gauge bh_gauge_of(const struct bh_header *header, struct bh_memory *memory)
{
	return (struct bh_gauge){.pid = bh_header_pid(header),
				 .address = header->address,
				 .status = bh_header_status(header),
				 .heap_bytes = bh_header_heap_bytes(header),
				 .binary_bytes = bh_header_binary_bytes(header),
				 .message_count = bh_header_message_count(header, memory)};
}

struct bh_error *bh_scan_step(struct bh_scan *scan)
{
	struct bh_capture *capture = scan->capture;
	size_t size = capture->vm->profile.process_size;
	scan->batch.count = 0;
	if (bh_scan_is_done(scan)) {
		scan->addresses.count = scan->done_count = 0;
		BH_TRY(bh_roots_list_processes(&capture->roots, capture->memory, &scan->addresses));
	}
	if (!scan->headers)
		scan->headers = bh_alloc(BATCH_SIZE, size);
	size_t count = bh_min(scan->addresses.count - scan->done_count, BATCH_SIZE);
	if (!count)
		return NULL;
	const bh_addr *addresses = scan->addresses.at + scan->done_count;
	bh_gather_sorted(capture->memory, addresses, count, size, scan->headers);
	for (size_t i = 0; i < count; i++) {
		struct bh_header header = {.vm = capture->vm,
					   .address = addresses[i],
					   .bytes = scan->headers + i * size};
		if (bh_header_pid(&header))
			BH_PUSH(scan->batch, bh_gauge_of(&header, capture->memory));
	}
	scan->done_count += count;
	return NULL;
}

void bh_scan_deinit(struct bh_scan *scan)
{
	free(scan->batch.at);
	free(scan->addresses.at);
	free(scan->headers);
}
