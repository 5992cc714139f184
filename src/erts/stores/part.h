// Making the parts of a store, and crawling the linked structures that their terms hang from.
#pragma once

#include "erts/stores/reader.h"

#define BH_BUILT_AREA ((bh_addr)1 << 56) // above every real address

void bh_store_worker_init(struct bh_store_worker *worker, struct bh_store_reader *reader,
			  unsigned job);
void bh_store_worker_deinit(struct bh_store_worker *worker);

void bh_part_begin(struct bh_store_worker *worker, struct bh_owner owner);
// Hands the part over, and empties it.
struct bh_error *bh_part_end(struct bh_store_worker *worker, const struct bh_store_task *task);

// A copy that lasts as long as the part. NULL if it is unreadable, or too large for our memory.
const uint64_t *bh_part_copy(struct bh_store_worker *worker, struct bh_span span);
// Adds one reference to a binary. NULL if none is there.
const struct bh_binary *bh_part_binary(struct bh_store_worker *worker, bh_addr address);
// Adds all on a list of off-heap terms. `copy` holds the terms, or is NULL for them to be read.
bool bh_part_off_heap(struct bh_store_worker *worker, bh_addr first, struct bh_span span,
		      const void *copy);

// Objects that point to each other, in lists or trees, read many to a system call and in the order
// of their addresses.
struct bh_crawl {
	const struct bh_store_task *task;
	size_t least_bytes, usual_bytes; // every object has the first, and most fit in the second
	uint64_t expected_count;         // past which each is checked for having been met before
	uint64_t total_bytes;            // if it is known
	bh_words pending;
	// Optional: adds more objects to `pending`, up to about `count`. False when there are none.
	bool (*refill)(struct bh_crawl *crawl, size_t count);
	// Adds an object to the worker's part, and those that it points to to `found`. `words`
	// holds its first `size` bytes. False if it makes no sense. Called from any thread.
	bool (*add)(struct bh_crawl *crawl, struct bh_store_worker *worker, bh_addr address,
		    const uint64_t *words, size_t size);
	_Atomic uint64_t count, failures;
	pthread_mutex_t lock;
	struct bh_map met;
};

struct bh_error *bh_crawl(struct bh_crawl *crawl); // and releases `pending`
