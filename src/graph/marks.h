// The first pass over a process: what is reachable, and from how many places.
#pragma once

#include "base/error.h"
#include "term/object.h"

struct bh_marks {
	struct bh_process *process;
	uint8_t *counts; // of referrers, at the first word of each term
	size_t counts_size;
	struct bh_map overflow; // word to the referrers beyond what a count holds
	uint32_t *live_handles; // for each of the process's binaries
	bh_words binary_terms;  // live handles, slices and matches, if it has any binaries

	size_t root_binary_terms; // those after these, only messages reach
	struct bh_reach {
		uint64_t words;
		uint64_t binary_bytes; // of binaries that nothing outside the process holds
		uint64_t all_binary_bytes;
		uint64_t faults; // pointers to nothing, or to nonsense
	} roots, mailbox;        // the second is what only messages reach

	// For each 64 words: where a shared term begins, and how many do before them.
	struct bh_rank_block {
		uint64_t shared, before;
	} * ranks;
	uint64_t shared_count;
};

void bh_marks_init(struct bh_marks *marks, struct bh_process *process);
void bh_marks_deinit(struct bh_marks *marks);

// Numbers the terms that have several referrers, for passes that keep something for each.
void bh_marks_rank(struct bh_marks *marks);
uint64_t bh_marks_referrers(const struct bh_marks *marks, uint64_t index);

// Calls `visit` for each root but the messages and the rows.
void bh_each_root(const struct bh_process *process, void (*visit)(void *context, bh_term root),
		  void *context);

// Whether anything reaches the process's reference to the resource at `index`.
bool bh_is_resource_live(const struct bh_marks *marks, size_t index);

// A partial mailbox is expected to have some.
static inline bool bh_has_faults(const struct bh_marks *marks)
{
	return marks->roots.faults ||
	       (marks->mailbox.faults && marks->process->vitals.gap == BH_WHOLE);
}

static inline bool bh_is_exclusive(const struct bh_binary *binary)
{
	return binary->references <= binary->handles;
}

// A term in the process's own memory.
struct bh_place {
	const uint64_t *words;
	uint64_t available; // words from there to the end of its area
	uint64_t index;     // into the counts
};

static inline bool bh_locate(struct bh_process *process, bh_term term, struct bh_place *place)
{
	const struct bh_area *area = bh_process_area(process, bh_address_of(term));
	if (!area)
		return false;
	uint64_t offset = (bh_address_of(term) - area->start) / BH_WORD;
	*place = (struct bh_place){.words = area->words + offset,
				   .available = area->size_words - offset,
				   .index = area->first_index + offset};
	return true;
}

#define BH_RANK_BLOCK 64

// These two need bh_marks_rank.
static inline bool bh_is_shared(const struct bh_marks *marks, uint64_t index)
{
	return marks->ranks[index / BH_RANK_BLOCK].shared >> index % BH_RANK_BLOCK & 1;
}

static inline uint64_t bh_shared_rank(const struct bh_marks *marks, uint64_t index)
{
	const struct bh_rank_block *block = &marks->ranks[index / BH_RANK_BLOCK];
	return block->before +
	       (uint64_t)__builtin_popcountll(block->shared &
					      (((uint64_t)1 << index % BH_RANK_BLOCK) - 1));
}

// For any pass that finds terms which refer to themselves.
struct bh_error *bh_ring_fault(void);
