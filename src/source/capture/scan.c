#include "source/capture/scan.h"

#define BATCH_SIZE 256 // their headers stay in the processor's cache

struct bh_gauge bh_gauge_of(const struct bh_header *header, struct bh_memory *memory)
{
	return (struct bh_gauge){
		bh_header_pid(header),          header->address,
		bh_header_status(header),       bh_header_heap_bytes(header),
		bh_header_binary_bytes(header), bh_header_message_count(header, memory)};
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
		struct bh_header header = {capture->vm, addresses[i], scan->headers + i * size};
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
