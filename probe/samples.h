// Sampled blocks, from their allocation to their release.
//
// Each thread counts bytes down to a point drawn from an exponential distribution, so every byte is
// as likely as any other to be sampled, whatever the pattern of sizes. A block of n bytes that was
// drawn at a mean distance of R stands for n / (1 - exp(-n / R)). R follows the thread's pace and
// the room that is left; it depends only on the past, so the estimate has no bias.
#pragma once

#include "probe.h"

static inline struct countdown *own_countdown(void)
{
	return &probe.session
			->countdowns[spread((uintptr_t)__builtin_thread_pointer(), COUNTDOWN_BITS)];
}

static inline bool runs_out(size_t size)
{
	struct countdown *countdown = own_countdown();
	countdown->left_bytes = (int64_t)((uint64_t)countdown->left_bytes - size);
	return countdown->left_bytes < 0;
}

// After `runs_out`: draws the next point, and returns R if this block is a sample, or else 0.
uint64_t draw_sample(size_t size);
// Has threads that have calmed down start afresh, with a short distance. For the keeper.
void relax_countdowns(void);

void keep_sample(const void *block, const struct bh_sighting *sighting);
void search_samples(const void *block);

// Call it before the block is freed: after that, its address may be another's.
static inline void forget_sample(const void *block)
{
	if (__builtin_expect(
		    atomic_load_explicit(&probe.session->homed[spread((uintptr_t)block, HOME_BITS)],
					 memory_order_relaxed),
		    0))
		search_samples(block);
}
