// The first pass over a process: what is reachable, and from how many places.
#pragma once

#include "model/object.h"

struct bh_marks {
	struct bh_process *process;
	uint8_t *counts; // of referrers, at the first word of each term
	size_t counts_size;
	struct bh_map overflow; // word to the referrers beyond what a count holds
	uint32_t *live_handles; // for each of the process's binaries

	struct bh_reach {
		uint64_t words;
		uint64_t binary_bytes; // of binaries that nothing outside the process holds
		uint64_t faults;       // pointers to nothing, or to nonsense
	} roots, mailbox;           // the second is what only messages reach

	uint32_t *ranks; // shared terms before each block of counts
	uint64_t shared_count;
};

void bh_marks_init(struct bh_marks *marks, struct bh_process *process);
void bh_marks_deinit(struct bh_marks *marks);

// Numbers the terms that have several referrers, for passes that keep something for each.
void bh_marks_rank(struct bh_marks *marks);
uint64_t bh_marks_referrers(const struct bh_marks *marks, uint64_t index);

// Calls `visit` for each root but the messages.
void bh_each_root(const struct bh_process *process, void (*visit)(void *context, bh_term root),
		  void *context);

// A partial mailbox is expected to have some.
static inline bool bh_has_faults(const struct bh_marks *marks)
{
	return marks->roots.faults || (marks->mailbox.faults && marks->process->vitals.gap == BH_WHOLE);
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
	*place = (struct bh_place){area->words + offset, area->size_words - offset, area->first_index + offset};
	return true;
}

#define BH_RANK_BLOCK 64

// One bit in each byte of `counts` that is above 1.
static inline uint64_t bh_shared_bits(uint64_t counts)
{
	return (((counts & 0x7e7e7e7e7e7e7e7eU) + 0x7e7e7e7e7e7e7e7eU) | counts) & 0x8080808080808080U;
}

static inline uint64_t bh_shared_rank(const struct bh_marks *marks, uint64_t index)
{
	const uint8_t *block = marks->counts + index / BH_RANK_BLOCK * BH_RANK_BLOCK;
	uint64_t bits = 0;
	for (unsigned i = 0; i < 8; i++) {
		int64_t before = (int64_t)(index % BH_RANK_BLOCK) - 8 * (int64_t)i;
		uint64_t mask = before >= 8 ? UINT64_MAX : before <= 0 ? 0 : ((uint64_t)1 << 8 * before) - 1;
		bits |= (bh_shared_bits(bh_load(block, (size_t)8 * i, 8)) & mask) >> i;
	}
	return marks->ranks[index / BH_RANK_BLOCK] + (uint64_t)__builtin_popcountll(bits);
}
