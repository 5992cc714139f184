// Accounting for every resident byte: what the files that do it share.
#pragma once

#include "erts/stores/reader.h"
#include "os/window.h"

void bh_list_carriers(struct bh_store_reader *reader, struct bh_claims *claims, bh_spans *cached);
// Appends all that the VM has now as carriers and as cached segments, and merges the list.
void bh_list_segments(struct bh_store_reader *reader, bh_spans *spans);
bool bh_has_all_allocators(const struct bh_store_reader *reader);
int bh_allocator_index(const struct bh_store_reader *reader,
		       const char *name); // -1 if it is not in use

// The sizes of the fixed-size records of processes, as their allocator counts them.
struct bh_fixed_sizes {
	uint64_t allocated_bytes, used_bytes;
	bool are_known;
};
// Claims the blocks that have been freed but wait on a list of their allocator's.
void bh_claim_freed(struct bh_store_reader *reader, struct bh_fixed_sizes *fixed);

struct bh_block {
	struct bh_span span; // its header included
	uint64_t tag;        // or 0
	bool is_free;
};
typedef BH_VEC(struct bh_block) bh_blocks;

// Replaces `blocks`. False if they do not reach the end of the carrier, because it changed or is
// gone; those before the break are kept.
bool bh_walk_carrier(const struct bh_store_reader *reader, struct bh_window *window,
		     const struct bh_carrier *carrier, bh_blocks *blocks);
// The same for `most` blocks from `*next`, which is 0 before the first and after the last.
bool bh_walk_blocks(const struct bh_store_reader *reader, struct bh_window *window,
		    const struct bh_carrier *carrier, bh_addr *next, size_t most,
		    bh_blocks *blocks);
// The size of the carrier whose header is at `address`, listed or not; or 0.
uint64_t bh_carrier_at(const struct bh_store_reader *reader, bh_addr address);
struct bh_block_group bh_group_of(const struct bh_store_reader *reader,
				  const struct bh_carrier *carrier, const struct bh_block *block);

// A block of a heap or a binary that nothing claimed, or an object that a reference did.
struct bh_orphan {
	struct bh_block block;
	const struct bh_carrier *carrier;
};
typedef BH_VEC(struct bh_orphan) bh_orphans;

struct bh_error *bh_count_orphans(struct bh_store_reader *reader, bh_orphans *orphans,
				  struct bh_usage *usage);
// Claims the blocks of processes and timers, and appends the larger unused parts of heaps.
struct bh_error *bh_claim_heaps(struct bh_store_reader *reader, bh_spans *unused);
// `chunks`, if not NULL, gets the memory in use outside the carriers that may hold the VM's data.
void bh_count_mappings(struct bh_store_reader *reader, struct bh_usage *usage, bh_spans *chunks);
void bh_compute_figures(struct bh_store_reader *reader, const struct bh_fixed_sizes *fixed,
			const struct bh_text_sizes *atoms, struct bh_usage *usage);
struct bh_error *bh_count_all(struct bh_store_reader *reader, struct bh_usage *usage);
