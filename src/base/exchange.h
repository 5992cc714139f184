// Where threads that each work through a stack of words hand some to one another.
#pragma once

#include "base/vec.h"

#include <pthread.h>
#include <stdatomic.h>

struct bh_exchange {
	pthread_mutex_t lock;
	pthread_cond_t has_changed;
	BH_VEC(bh_words) parcels;
	size_t stock;    // how many of those should lie ready
	unsigned active; // threads that have work, and so may yet give some
	atomic_bool is_short;
};

void bh_exchange_init(struct bh_exchange *exchange, unsigned jobs);
void bh_exchange_deinit(struct bh_exchange *exchange);
// A thread joins before it gives or takes.
void bh_exchange_join(struct bh_exchange *exchange);
void bh_exchange_give(struct bh_exchange *exchange, bh_words *parcel); // and leaves that empty
// Waits for a parcel, which replaces `stack`. False once no thread has work: the caller has then
// left.
bool bh_exchange_take(struct bh_exchange *exchange, bh_words *stack);

static inline bool bh_exchange_is_short(const struct bh_exchange *exchange)
{
	return atomic_load_explicit(&exchange->is_short, memory_order_relaxed);
}
