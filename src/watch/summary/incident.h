// The rise that a recording is about, from its samples alone: when it began, and who grew.
#pragma once

#include "watch/recording/recording.h"

#define BH_STARTING_MS 30000         // for so long, it is natural that a new node grows
#define BH_NOTABLE_RISE (4 * BH_MIB) // a smaller one has no onset to be found
// Of the rise: for something to be mentioned, and to be blamed without a name.
#define BH_MENTIONED_SHARE 16
#define BH_BLAMED_SHARE 4

struct bh_grower {
	// As it was at its largest; one of these is NULL.
	const struct bh_sampled_process *process;
	const struct bh_sampled_table *table;
	uint64_t time_ms; // of that
	uint64_t bytes;   // by which it grew

	// What it had when the rise began. If it was too small to be listed then, upper bounds.
	uint64_t first_bytes, first_count; // heap and messages; or memory and rows
	bool was_listed;
	uint64_t binary_bytes; // the part of `bytes` that is binaries

	const struct bh_site *frame;       // in which it grew, or NULL
	uint64_t frame_count, stack_count; // so many of its sampled stacks had that function
	uint64_t like_count;               // of others that grew, with the same initial call
};

struct bh_incident {
	const struct bh_run *run;
	// NULL if nothing happened. The rise levelled off at `peak`, and `top` is its largest
	// sample.
	const struct bh_sample *onset, *peak, *top;
	uint64_t since_ms; // the onset, or a trigger that came on the way there; else 0
	// Full samples: the last before the rise, and the nearest to its peak. Or NULL.
	const struct bh_sample *before, *after;
	BH_VEC(struct bh_grower) growers; // those who matter, largest first
};

// Of the latest run in which something happened, the latest such thing.
void bh_incident_init(struct bh_incident *incident, const struct bh_recording *recording);
void bh_incident_deinit(struct bh_incident *incident);

uint64_t bh_rise_bytes(const struct bh_incident *incident); // of the resident size
uint64_t bh_since_onset_ns(const struct bh_incident *incident, uint64_t time_ms);

const struct bh_event *bh_run_death(const struct bh_run *run); // NULL if none was seen
// BH_UNKNOWN if the sample has no such allocator.
uint64_t bh_sample_blocks(const struct bh_sample *sample, const char *allocator);

// "event_sink <0.104.0>", or "<0.105.0> (deep_handler:handle_request/2)"
void bh_say_sampled(bh_text *out, struct bh_node *node, struct bh_style style,
		    const struct bh_sampled_process *process);
