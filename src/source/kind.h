// What each kind of source fills in. Only this folder and those below it include this.
#pragma once

#include "source/source.h"

#include <pthread.h>

struct bh_source_operations {
	enum bh_input_kind kind;
	struct bh_error *(*sweep)(struct bh_source *source, bh_visit *visit, void *context);
	struct bh_error *(*list)(struct bh_source *source, bh_listings *listings);
	// It does not call `visit` if the process has ended.
	struct bh_error *(*load)(struct bh_source *source, struct bh_listing listing, bool is_peek,
				 bh_visit *visit, void *context);
	void (*destroy)(struct bh_source *source);
	struct bh_error *(*open_stores)(struct bh_source *source,
					bool with_blocks); // sets `stores`

	// These may be NULL.

	// An error if the node has ended, which explains why its stores made no sense.
	struct bh_error *(*check)(struct bh_source *source);
	// Hides the data in what it says of itself, once the cookies are known.
	void (*hide_secrets)(struct bh_source *source);
	void (*conclude)(struct bh_source *source); // adds warnings of its own
};

struct bh_source {
	const struct bh_source_operations *operations;
	char *argument; // that names it on a command line
	struct bh_options options;
	struct bh_node *node;
	struct bh_facts facts;
	bool is_one_process;          // it holds no others
	struct bh_stores *stores;     // once opened
	const struct bh_crash *crash; // of a crash dump
	size_t shown_count; // if set, a sweep may skim all but so many of the largest processes

	pthread_mutex_t lock;
	struct bh_gap_tally {
		uint64_t count;
		uint64_t largest_bytes;
		bh_term largest;
	} gaps[BH_GAP_KINDS];
	bool has_losses; // part of the file is missing, and a warning says which
	bool is_refused; // the kernel would not let us stop the node, and a warning says why
	bh_strings warnings;
};

// Returns its first argument.
struct bh_source *bh_source_init(struct bh_source *source,
				 const struct bh_source_operations *operations,
				 const struct bh_options *options);
void bh_source_close_stores(struct bh_source *source);
void bh_listings_add(bh_listings *listings, struct bh_listing listing);
