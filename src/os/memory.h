// The one way to a target's bytes. Nothing above this knows whether they come from a running
// program or from a file. The *target* is the operating system's process; a *process* is Erlang's.
#pragma once

#include "base/vec.h"

#define BH_WORD ((uint64_t)8)
#define BH_PAGE ((uint64_t)4096)

typedef uint64_t bh_addr; // an address in the target, never a pointer

struct bh_span {
	bh_addr start;
	uint64_t size;
};
typedef BH_VEC(struct bh_span) bh_spans;

struct bh_memory {
	// All of the bytes, or false.
	bool (*read)(struct bh_memory *self, bh_addr address, size_t size, void *out);
	// Optional: the same `size` bytes from many addresses, packed. Unreadable ones are zeroed.
	void (*gather)(struct bh_memory *self, const bh_addr *addresses, size_t count, size_t size,
		       void *out);
	// Optional: bytes that last as long as this memory. One that only logs them gives NULL.
	bool (*keep)(struct bh_memory *self, bh_addr address, size_t size, const void **bytes);
};

static inline bool bh_read(struct bh_memory *memory, bh_addr address, size_t size, void *out)
{
	return memory->read(memory, address, size, out);
}

// 0 if unreadable, which no caller takes for a valid pointer.
static inline uint64_t bh_peek(struct bh_memory *memory, bh_addr address)
{
	uint64_t word = 0;
	return bh_read(memory, address, sizeof(word), &word) ? word : 0;
}

static inline bool bh_span_holds(struct bh_span span, bh_addr address, uint64_t size)
{
	return address - span.start <= span.size && size <= span.size - (address - span.start);
}

static inline bh_addr bh_span_end(struct bh_span span)
{
	return span.start + span.size;
}

void bh_gather(struct bh_memory *memory, const bh_addr *addresses, size_t count, size_t size,
	       void *out);

// The same for addresses that ascend. Those that lie close together are read as one range.
void bh_gather_sorted(struct bh_memory *memory, const bh_addr *addresses, size_t count, size_t size,
		      void *out);

// For sorted arrays whose elements begin with an address: how many begin at or before `address`.
size_t bh_count_up_to(const void *elements, size_t count, size_t stride, bh_addr address);
#define BH_COUNT_UP_TO(vec, address)                                                               \
	bh_count_up_to((vec).at, (vec).count, sizeof(*(vec).at), address)

// Sorts, and joins those that touch.
void bh_spans_merge(bh_spans *spans);
bool bh_spans_hold(const bh_spans *merged, bh_addr address);
