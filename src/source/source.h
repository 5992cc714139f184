// Where an analysis gets its node from. Analyses see this and the model, and so serve every source.
#pragma once

#include "model/crash.h"
#include "model/stores.h"
#include "source/capture/capture.h"

struct bh_listing {
	bh_term pid, name;
	uint64_t handle;
};

typedef struct {
	struct bh_listing *at;
	size_t count, capacity;
	// If set, the list has only those that this accepts, since a node may have millions.
	bool (*keeps)(void *context, struct bh_listing listing);
	void *context;
} bh_listings;

void bh_listings_add(bh_listings *listings, struct bh_listing listing);
bool bh_is_named(void *context, struct bh_listing listing); // for `keeps`

struct bh_source;

struct bh_source_operations {
	struct bh_error *(*sweep)(struct bh_source *source, bh_visit *visit, void *context);
	struct bh_error *(*list)(struct bh_source *source, bh_listings *listings);
	// A peek gives the dictionary and little else, and never stops the node. Neither calls
	// `visit` if the process has ended.
	struct bh_error *(*load)(struct bh_source *source, struct bh_listing listing, bool is_peek,
				 bh_visit *visit, void *context);
	void (*destroy)(struct bh_source *source);
	// Sets `stores`. With `with_blocks`, all that is read afterwards counts towards their
	// account.
	struct bh_error *(*open_stores)(struct bh_source *source, bool with_blocks);
	// An error if the node has ended, which explains why its stores made no sense.
	struct bh_error *(*check)(struct bh_source *source);
	// Hides the data in what it says of itself, once the cookies are known; may be NULL.
	void (*hide_secrets)(struct bh_source *source);
	void (*conclude)(struct bh_source *source); // adds warnings of its own; may be NULL
};

// About the node and the way that it was read.
struct bh_facts {
	char erts[32];
	uint64_t os_pid, rss_bytes;
	uint64_t total_bytes; // what a source with no resident size has in its place
	uint64_t taken_at;    // Unix time
	bool is_elixir;
	bool is_one_process; // the source holds no others
	bool is_consistent;
	bool is_redacted; // it has the sizes and shapes of terms, and none of their data
	uint64_t pause_ns, paused_total_ns;
	uint64_t parked_ns, parked_total_ns; // the total may be BH_UNKNOWN in a snapshot
};

struct bh_source {
	const struct bh_source_operations *operations;
	const char *kind; // "live", "snapshot", "core", "dump" or "paste"
	char *argument;   // that names it on a command line
	struct bh_options options;
	struct bh_node *node;
	struct bh_facts facts;
	struct bh_stores *stores;     // once opened
	struct bh_paste *paste;       // instead of a node
	const struct bh_crash *crash; // of a crash dump
	size_t shown_count; // if set, a sweep may skim all but so many of the largest processes

	pthread_mutex_t lock;
	struct bh_gap_tally {
		uint64_t count;
		uint64_t largest_bytes;
		bh_term largest;
	} gaps[BH_GAP_KINDS];
	bool has_losses; // part of the file is missing, and a warning says which
	bh_strings warnings;
};

// What an analysis may need, and not every source has.
enum bh_capability {
	BH_HAS_NODE = 1,         // every process, and the sizes of the stores
	BH_HAS_STORED_TERMS = 2, // what those hold, such as the rows of tables
	BH_HAS_BLOCKS = 4,       // the allocators' blocks, and the pages that they lie in
	BH_HAS_HEAPS = 8,        // as they lie, with all their roots, garbage and reference counts
	BH_HAS_ADDRESSES = 16,   // the node's own
	BH_HAS_PRESENT = 32,     // the node runs, and can be looked at again
	BH_HAS_CRASH = 64,       // the VM's account of its end, from bh_source_crash
};

bool bh_source_has(const struct bh_source *source, unsigned capabilities); // all of them
const struct bh_crash *bh_source_crash(const struct bh_source *source);    // or NULL

void bh_source_destroy(struct bh_source *source);

struct bh_error *bh_source_sweep(struct bh_source *source, bh_visit *visit, void *context);
// Fails if the process has ended.
struct bh_error *bh_source_load(struct bh_source *source, struct bh_listing listing,
				bh_visit *visit, void *context);
// By pid, registered name or label; or with NULL, the source's only process.
struct bh_error *bh_source_find(struct bh_source *source, const char *name,
				struct bh_listing *found);

struct bh_error *bh_source_open_stores(struct bh_source *source, bool with_blocks); // if not yet
void bh_source_close_stores(struct bh_source *source);
struct bh_error *bh_source_note_stores(struct bh_source *source); // when they have been read

void bh_source_note_gap(struct bh_source *source, const struct bh_vitals *vitals);
// For processes that were copied, but in whose terms the graph found nonsense.
void bh_source_note_faults(struct bh_source *source, bh_term example, uint64_t count);
void bh_source_warn(struct bh_source *source, char *warning); // takes it
// Turns what was left unread, and what was done to the node, into warnings. Call it once, last.
void bh_source_conclude(struct bh_source *source);
bool bh_source_is_complete(const struct bh_source *source);
const char *bh_gap_reason(enum bh_gap gap); // with the flag that would close it
