// What a VM said of itself as it ended. Quantities may be BH_UNKNOWN.
#pragma once

#include "model/usage.h"

struct bh_scheduler_state {
	uint64_t number;
	bool is_dirty, is_for_io;
	bool has_blocks_to_free; // that other threads have handed back to it
	bool is_zombie;          // its process has left the process table
	bh_term pid;             // that it was running, or BH_NONE
	const struct bh_site *current;
	BH_VEC(const struct bh_site *) callers; // innermost first
};

// The part of eheap_alloc that one scheduler allocates from; 0 is for all other threads.
struct bh_heap_instance {
	uint64_t number;
	uint64_t block_bytes, block_count;
	uint64_t single_bytes, single_count; // those among them that have a carrier each
};

struct bh_crash {
	char *slogan;
	char *date;           // as written: local time, with no zone
	uint64_t caller;      // the number of the scheduler that wrote the dump
	bh_strings libraries; // NIFs and drivers that were loaded
	struct bh_vm_figures vm;
	BH_VEC(struct bh_scheduler_state) schedulers;
	BH_VEC(struct bh_allocator) allocators;
	BH_VEC(struct bh_heap_instance) heap_instances;
	uint64_t process_table_bytes, port_table_bytes;
	uint64_t outside_code_bytes; // machine code, which lies in no allocator
	uint64_t atom_count, atom_limit;
	bool has_all_summaries; // of processes and timers
	uint64_t timer_count;
	uint64_t binary_bytes; // of the binaries that were written
};

// The fixed-size record of a timer, on a 64-bit VM.
#define BH_TIMER_RECORD_BYTES 160

static inline uint64_t bh_crash_blocks(const struct bh_crash *crash, const char *allocator)
{
	BH_EACH(row, crash->allocators) {
		if (!strcmp(row->name, allocator))
			return row->block_bytes;
	}
	return BH_UNKNOWN;
}

static inline void bh_crash_deinit(struct bh_crash *crash)
{
	BH_EACH(scheduler, crash->schedulers)
		free((void *)scheduler->callers.at);
	free(crash->schedulers.at);
	free(crash->allocators.at);
	free(crash->heap_instances.at);
	free(crash->slogan);
	free(crash->date);
	bh_strings_deinit(&crash->libraries);
}
