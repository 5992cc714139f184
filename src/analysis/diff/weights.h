// The size of a process, in parts that two sources of any kinds can be compared by.
#pragma once

#include "analysis/diff/diff.h"

enum bh_weight {
	BH_WEIGHT_HEAP,
	BH_WEIGHT_QUEUE,
	BH_WEIGHT_MESSAGES_ON_HEAP,
	BH_WEIGHT_QUEUED_BINARIES,
	BH_WEIGHT_TIES,
	BH_WEIGHT_OVERHEAD,
	BH_WEIGHT_LIVE,
	BH_WEIGHT_BINARIES,
	BH_WEIGHT_PINNED,
	BH_WEIGHT_DEAD,
	BH_WEIGHT_MESSAGE_COUNT,
	BH_WEIGHT_TIE_COUNT,
	BH_WEIGHTS
};

// Of one process, or the sum of several. Each may be BH_UNKNOWN.
struct bh_weights {
	uint64_t of[BH_WEIGHTS];
	uint64_t least_bytes; // all that is known
	bool is_partial;      // the lists are lower bounds
	bool lacks_terms;
};

// The bytes of a process, each in one part.
enum bh_part {
	BH_PART_HEAP, // the capacity, less the messages in it
	BH_PART_OVERHEAD,
	BH_PART_BACKLOG, // with its binaries
	BH_PART_TIES,
	BH_PART_BINARIES,
	BH_PART_PINNED,
	BH_PART_DEAD,
	BH_PARTS_OF_SIZE,
	// These are evidence.
	BH_PART_DATA = BH_PARTS_OF_SIZE, // what is live of the heap; all of it, if that is unknown
	BH_PART_MESSAGE_COUNT,
	BH_PART_TIE_COUNT,
	BH_PARTS_OF_ALL,
};

// What two weights have in common.
struct bh_common_weights {
	uint64_t parts[BH_SIDES][BH_PARTS_OF_ALL];
	uint64_t bytes[BH_SIDES];
	bool is_whole, has_live, lacks_terms;
};

struct bh_weights bh_weigh_process(const struct bh_diff *diff, enum bh_side side,
				   const struct bh_process_row *row);
struct bh_weights bh_absent_weights(bool is_known); // of a process that a side does not list
void bh_add_weights(struct bh_weights *sum, const struct bh_weights *more);
struct bh_common_weights bh_find_common_weights(const struct bh_weights weights[BH_SIDES]);
