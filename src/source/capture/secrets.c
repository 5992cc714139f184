#include "source/capture/secrets.h"

#include "base/clock.h"

#define COLLECTION_PATIENCE (2 * BH_SECOND)

static void trace(struct bh_secrets *secrets, bh_addr address, char *bytes)
{
	struct bh_capture *capture = secrets->capture;
	struct bh_header header = {.vm = capture->vm, .address = address, .bytes = bytes};
	// Where a collection puts the data is known only when it is over.
	uint64_t deadline = capture->image ? 0 : bh_now_ns() + COLLECTION_PATIENCE;
	while (bh_capture_header(capture, address, bytes) && bh_header_pid(&header) &&
	       bh_header_status(&header) == BH_COLLECTING && bh_now_ns() < deadline)
		bh_sleep(100 * BH_US);
	if (!bh_header_pid(&header) || !bh_header_is_sensitive(&header))
		return;
	struct bh_process process;
	bh_process_init(&process, &capture->vm->node);
	struct bh_reader reader = {.vm = capture->vm,
				   .header = header,
				   .memory = capture->memory,
				   .depth = BH_READ_SIZES,
				   .footprint = &secrets->footprint,
				   .is_tolerant = true,
				   .process = &process};
	bh_error_destroy(bh_read_body(&reader));
	bh_error_destroy(bh_read_lists(&reader));
	bh_process_deinit(&process);
}

void bh_secrets_add(struct bh_secrets *secrets, bh_addr process)
{
	char header[BH_LARGEST_PROCESS];
	BH_PUSH(secrets->addresses, process);
	trace(secrets, process, header);
}

static void follow_moves(struct bh_secrets *secrets)
{
	struct bh_capture *capture = secrets->capture;
	size_t size = capture->vm->profile.process_size;
	size_t count = secrets->addresses.count;
	BH_AUTO_FREE char *now = bh_resize(NULL, count, size);
	if (!secrets->headers)
		secrets->headers = bh_alloc(count, size);
	bh_gather(capture->memory, secrets->addresses.at, count, size, now);
	bool has_moved = false;
	for (size_t i = 0; i < count; i++) {
		if (memcmp(now + i * size, secrets->headers + i * size, size) != 0) {
			trace(secrets, secrets->addresses.at[i], secrets->headers + i * size);
			has_moved = true;
		}
	}
	if (has_moved)
		bh_spans_merge(&secrets->footprint);
}

void bh_secrets_blank(struct bh_secrets *secrets, struct bh_span span, char *bytes)
{
	if (!secrets->addresses.count)
		return;
	if (!secrets->headers || !secrets->capture->image)
		follow_moves(secrets);
	const bh_spans *footprint = &secrets->footprint;
	for (size_t i = bh_less(BH_COUNT_UP_TO(*footprint, span.start), 1);
	     i < footprint->count && footprint->at[i].start < bh_span_end(span); i++) {
		bh_addr start = bh_max(footprint->at[i].start, span.start);
		bh_addr end = bh_min(bh_span_end(footprint->at[i]), bh_span_end(span));
		memset(bytes + (start - span.start), 0, bh_less(end, start));
	}
}

void bh_secrets_deinit(struct bh_secrets *secrets)
{
	free(secrets->addresses.at);
	free(secrets->headers);
	free(secrets->footprint.at);
}
