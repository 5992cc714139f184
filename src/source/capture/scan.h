// The sizes of all processes from their headers alone, a batch at a time. Nothing is stopped, and
// no heap is touched.
#pragma once

#include "source/capture/capture.h"

struct bh_gauge {
	bh_term pid; // BH_NONE if the process has ended
	bh_addr address;
	enum bh_status status;
	uint64_t heap_bytes, binary_bytes, message_count; // see erts/header.h
};
typedef BH_VEC(struct bh_gauge) bh_gauges;

struct bh_scan {
	struct bh_capture *capture; // set this and zero the rest
	bh_gauges batch;            // the living processes that the last step found
	bh_words addresses;
	size_t done_count;
	char *headers;
};

// After the last batch of one pass, the next step begins another.
struct bh_error *bh_scan_step(struct bh_scan *scan);
void bh_scan_deinit(struct bh_scan *scan);
struct bh_gauge bh_gauge_of(const struct bh_header *header, struct bh_memory *memory);

static inline bool bh_scan_is_done(const struct bh_scan *scan)
{
	return scan->done_count == scan->addresses.count;
}
