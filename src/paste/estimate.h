// What a paste says of a node's memory: ranges of bytes by origin and type, and by the ledger's
// lines.
#pragma once

#include "analysis/diagnosis/finding.h"
#include "model/allocation_types.h"
#include "paste/open.h"

struct bh_allocation_row {
	const char *origin, *type; // the paste's
	const char *meaning;       // or NULL
	uint64_t block_count;      // BH_UNKNOWN if the histogram is not whole
	struct bh_blocks blocks;
	enum bh_purpose purpose;
	bool has_named_origin;
	struct bh_bounds wide; // that of the blocks, or unknown if their buckets cannot be wide
};

struct bh_allocator_row {
	const char *name, *meaning;
	uint64_t carrier_count, carrier_bytes, pooled_count, unscanned_bytes;
	uint64_t block_count, block_bytes, free_bytes; // BH_UNKNOWN if any carrier's are elided
	struct bh_blocks printed;                      // the blocks that are not elided
	// Of the carriers that are in use and yet more than half free.
	uint64_t sparse_count, sparse_free_bytes, sparse_block_count, sparse_block_bytes;
};

struct bh_estimate_line {
	const char *name;
	struct bh_blocks blocks; // all BH_UNKNOWN if the paste cannot say
	struct bh_bounds wide;   // as above
};

struct bh_estimate {
	const struct bh_paste *paste;
	BH_VEC(struct bh_allocation_row) rows;
	BH_VEC(struct bh_allocator_row) allocators;
	BH_VEC(struct bh_estimate_line) ledger;
	// The blocks of each purpose: from the histograms, or else from its allocator's carriers.
	struct bh_pasted_share {
		struct bh_blocks blocks;
		bool is_tagged;        // the histograms cover it
		const char *allocator; // if it is from carriers
	} shares[BH_PURPOSES];
	struct bh_blocks tagged;    // all the rows
	uint64_t carrier_bytes;     // BH_UNKNOWN without carriers
	uint64_t unscanned_bytes;   // by allocations() if it is there, or else by carriers()
	uint64_t total_bytes;       // the least that the node has
	uint64_t unexplained_bytes; // the total, less the lower bounds of the ledger
	uint64_t process_count;     // BH_UNKNOWN unless processes are tagged
	uint64_t threshold_bytes;
	struct bh_style style; // for the commands of the findings
	bh_findings findings;
};

void bh_estimate_init(struct bh_estimate *estimate, const struct bh_paste *paste);
void bh_estimate_deinit(struct bh_estimate *estimate);
void bh_estimate_judge(struct bh_estimate *estimate, struct bh_style style); // adds the findings

struct bh_blocks bh_blocks_of_type(const struct bh_estimate *estimate, const char *type);

bool bh_may_be_wide(const struct bh_estimate *estimate); // the buckets of its histograms
// Whether the wide reading of these blocks may apply, and differs from the documented one.
bool bh_has_wide_reading(const struct bh_estimate *estimate, struct bh_blocks blocks);
// The range that holds under each reading that may apply.
struct bh_bounds bh_sure_bounds(const struct bh_estimate *estimate, struct bh_blocks blocks);

struct bh_bounds_text {
	char text[80];
};
// "7.6 to 15.2 GiB", "at least 4.1 GiB" or "1.0 MiB"
struct bh_bounds_text bh_show_bounds(struct bh_bounds range);
