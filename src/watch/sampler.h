// Takes samples of a running node, and says who has grown. It never stops the node.
//
// A *pass* reads the header of every process and keeps the leaders. It can be spread over time; a
// sample looks again at the leaders of the last whole pass.
#pragma once

#include "source/capture/glance.h"
#include "source/capture/scan.h"
#include "source/live/live.h"
#include "watch/recording/sample.h"

// Earlier sizes, by a key. Small ones are taken for 0, so that they need no room.
struct bh_past_sizes {
	struct bh_map first; // when watching began
	struct bh_map calm;  // when memory was last not rising
	struct bh_map latest;
	bool has_first;
};

enum bh_board_kind {
	BH_BY_HEAP,
	BH_BY_QUEUE,
	BH_BY_BINARIES,
	BH_BY_GROWTH,
	BH_BY_BINARY_GROWTH,
	BH_BOARDS
};

#define BH_MOST_LEADERS 8

struct bh_board {
	size_t count;
	struct bh_leader {
		uint64_t score, key, place; // the last is an address or an index
	} leaders[BH_MOST_LEADERS];
	uint64_t rest_score; // the highest of those that did not make it
};

struct bh_standings {
	struct bh_board boards[BH_BOARDS];
	uint64_t process_count, heap_bytes;
};

struct bh_sampler {
	// Set these and zero the rest.
	struct bh_source *source;
	struct bh_scan scan;
	struct bh_glancer glancer;

	struct bh_standings open, standings; // of the pass under way, and of the last whole one
	struct bh_past_sizes processes, stores;
	bh_allocator_gauges allocators;
	struct bh_arena stacks;
};

// A sample, and what grew: since memory began to rise or, if it is not rising, since the first.
struct bh_survey {
	struct bh_sample sample;
	bh_words process_growth, table_growth; // in bytes, for each of its rows
	bh_words addresses;                    // of its processes
	uint64_t block_growth;                 // of all allocators
};

struct bh_error *bh_sampler_step(struct bh_sampler *sampler, bool is_rising); // of a pass
void bh_sampler_restart(struct bh_sampler *sampler); // drops the pass that is under way
// Needs a whole pass. Its names last until the next call, and belong to the glancer's `vm`.
void bh_sampler_survey(struct bh_sampler *sampler, bool is_rising, struct bh_survey *survey);
void bh_survey_deinit(struct bh_survey *survey);
void bh_sampler_deinit(struct bh_sampler *sampler);
