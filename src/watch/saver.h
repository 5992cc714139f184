// Saves a process or the node into a recorder's folder, within a quota.
//
// A child of ours does it. So sampling goes on meanwhile, the memory that it took goes back, and it
// is the OOM killer's first choice while we are not. A save that is cut short leaves no file.
#pragma once

#include "source/source.h"
#include "watch/recording/ring.h"

struct bh_save_order {
	enum bh_file_kind kind;
	struct bh_listing process;
	uint64_t size_bytes; // roughly, before compression
	uint64_t time_ms;    // which names the file
	uint64_t since_ms;   // no snapshot from then on is removed to make room
};

// Shared with the child.
struct bh_save_result {
	bool is_saved;
	bool has_terms; // of a process: it could be read
	uint64_t file_bytes, pause_ns;
	char problem[400]; // why it is not saved, or has no terms
};

struct bh_saver {
	// Set these and zero the rest.
	const struct bh_ring *ring;
	uint64_t quota_bytes; // for snapshots
	struct bh_options options;
	bool redacts;
	void (*enter_child)(void);

	struct bh_save_order order; // the last
	bool is_busy;               // from its start until its result has been collected
	pid_t child;
	struct bh_save_result *result;
};

void bh_saver_start(struct bh_saver *saver, pid_t target, struct bh_save_order order);
void bh_saver_cancel(struct bh_saver *saver, const char *reason); // which becomes its problem
// NULL unless a save has just ended. It cancels one that memory has become too short for.
const struct bh_save_result *bh_saver_collect(struct bh_saver *saver);
void bh_saver_deinit(struct bh_saver *saver);
