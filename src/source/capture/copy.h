// A memory that copies what is read through it. For analysis it keeps the heaps; for a snapshot
// it logs every range as the records of a unit, and keeps nothing.
#pragma once

#include "base/arena.h"
#include "base/spool.h"
#include "os/unit.h"
#include "source/capture/buffer.h"

#include <stdatomic.h>

// What all copies have been charged, and a limit on that besides the budget.
struct bh_allowance {
	uint64_t limit;
	atomic_uint_fast64_t used;
};

#define BH_MOST_GIVEN 8

struct bh_copy {
	struct bh_memory memory;
	struct bh_memory *source;
	struct bh_allowance *allowance;
	uint64_t own_limit; // on what is read, for this copy alone
	uint64_t read_bytes, charged_bytes;
	uint64_t held_bytes; // the part of the charge that has been allocated
	bool is_too_large, is_broken;
	struct bh_arena arena;

	// Ranges that are answered from here rather than from the source.
	struct bh_given {
		struct bh_range range;
		struct bh_buffer *buffer; // that it lies in, if any
	} given[BH_MOST_GIVEN];
	size_t given_count, given_reads;

	struct bh_spool log; // in use if it has a folder
	bh_addr pending_start;
	bh_text pending; // the record being extended
};

void bh_copy_init(struct bh_copy *copy, struct bh_memory *source, struct bh_allowance *allowance,
		  const char *log_folder);
void bh_copy_deinit(struct bh_copy *copy);
// For bytes that are in memory already, and given. False if the graph over them would not fit.
bool bh_copy_charge(struct bh_copy *copy, uint64_t size);
void bh_copy_give(struct bh_copy *copy, struct bh_range range, struct bh_buffer *buffer);
struct bh_error *bh_copy_drain(struct bh_copy *copy, bh_sink *sink, void *context);
