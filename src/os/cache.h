// A bounded cache of pages, so that following pointers does not cost a system call each.
#pragma once

#include "os/memory.h"

#include <pthread.h>

struct bh_cache {
	struct bh_memory memory;
	struct bh_memory *source;
	bool is_shared; // between threads
	pthread_mutex_t lock;
	// Called before each read of the source, if set; false fails the read.
	bool (*may_read)(void *context);
	void *context;

	size_t slot_count; // a power of two
	char *pages;
	struct bh_cache_tag {
		bh_addr page;
		uint64_t epoch;
	} * tags;
	uint64_t epoch;
	bh_addr expected;    // the page after the last run that was fetched
	size_t run_pages;    // grows while misses are sequential
	bool may_read_ahead; // false where a neighbouring page might have to be swapped in
};

void bh_cache_init(struct bh_cache *cache, struct bh_memory *source, bool may_read_ahead);
void bh_cache_deinit(struct bh_cache *cache);
void bh_cache_forget(struct bh_cache *cache);
