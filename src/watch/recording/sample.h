// A glance at a running node: sizes that can be had without stopping it or reading a heap.
// Quantities may be BH_UNKNOWN. Terms and sites belong to the node that goes with the sample.
#pragma once

#include "model/process.h"
#include "term/syntax.h"

#define BH_SAMPLED_FRAMES 8
#define BH_BINARY_ALLOCATOR "binary_alloc"

struct bh_sampled_stack {
	size_t count; // for a process that was running, only where its last time slice ended
	const struct bh_site *frames[BH_SAMPLED_FRAMES]; // innermost first, repeats folded
};

struct bh_sampled_process {
	bh_term pid, name;
	const struct bh_site *initial_call;   // or NULL
	const struct bh_sampled_stack *stack; // or NULL
	uint64_t heap_bytes;                  // capacity of heaps and fragments, the stack included
	uint64_t binary_bytes; // its virtual heaps: once for each handle, dead or shared too
	uint64_t message_count;
};

struct bh_sampled_table {
	const char *id;
	bh_term name, owner;
	uint64_t row_count, memory_bytes;
};

struct bh_sampled_allocator {
	const char *name;
	uint64_t carrier_bytes, block_bytes;
};

// One that marks the foot of a rise, or a node's last moment, has only its time and resident size.
struct bh_sample {
	uint64_t time_ms; // Unix time
	uint64_t rss_bytes;
	uint64_t limit_bytes,
		room_bytes; // the cgroup or machine that has least room, and that room
	uint64_t process_count, heap_bytes; // of all processes
	uint64_t cached_bytes;              // in segments that the VM has freed and keeps
	// No process that is missing from the list had more heap or more messages at its last
	// reading, and no table more memory.
	uint64_t unlisted_heap_bytes, unlisted_message_count, unlisted_table_bytes;
	BH_VEC(struct bh_sampled_allocator) allocators;
	BH_VEC(struct bh_sampled_process) processes; // the largest, the longest queues, the growing
	BH_VEC(struct bh_sampled_table) tables;      // the largest and the growing
};

static inline void bh_sample_init(struct bh_sample *sample, uint64_t time_ms, uint64_t rss_bytes)
{
	*sample = (struct bh_sample){.time_ms = time_ms,
				     .rss_bytes = rss_bytes,
				     .limit_bytes = BH_UNKNOWN,
				     .room_bytes = BH_UNKNOWN,
				     .process_count = BH_UNKNOWN,
				     .heap_bytes = BH_UNKNOWN,
				     .cached_bytes = BH_UNKNOWN,
				     .unlisted_heap_bytes = BH_UNKNOWN,
				     .unlisted_message_count = BH_UNKNOWN,
				     .unlisted_table_bytes = BH_UNKNOWN};
}

static inline void bh_sample_deinit(struct bh_sample *sample)
{
	free(sample->allocators.at);
	free(sample->processes.at);
	free(sample->tables.at);
	*sample = (struct bh_sample){0};
}

static inline bool bh_sample_is_full(const struct bh_sample *sample)
{
	return sample->process_count != BH_UNKNOWN;
}

// The least that a process with such a heap and queue takes.
static inline uint64_t bh_own_bytes(uint64_t heap_bytes, uint64_t message_count)
{
	return bh_known(heap_bytes) + bh_known(message_count) * BH_MESSAGE_BYTES;
}
