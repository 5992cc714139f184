// One thing that happened to a node, from its samples and events alone: a rise, a trigger, a death.
#pragma once

#include "watch/recording/recording.h"

#define BH_STARTING_MS 30000 // for so long, it is natural that a new node grows
#define BH_AFTERMATH_MS 10000
#define BH_LONGEST_SPIKE_MS 120000
#define BH_NOTABLE_RISE (4 * BH_MIB) // a smaller one has no onset to be found
#define BH_LARGE_RISE (16 * BH_MIB)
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
	const struct bh_site *own_frame;   // the same, of the user's own code
	uint64_t like_count;               // of others that grew, with the same initial call
};

enum bh_incident_form {
	BH_NO_RISE, // a trigger or a death, with the resident size level
	BH_SPIKE,
	BH_SLOW_RISE,
	BH_LEAK, // the floor still rose when the samples end
};

struct bh_incident {
	uint64_t since_ms, until_ms; // what happened in between is its own, or a later incident's
	const struct bh_run *run;
	enum bh_incident_form form;
	const struct bh_event *death; // that it led to, or NULL

	// NULL if there was neither a rise nor a trigger. The rise levelled off at `peak`, and
	// `top` is its largest sample. Those of a leak lie on its floor.
	const struct bh_sample *onset, *peak, *top;
	const struct bh_sample *fall; // the first that is half-way down again, or NULL
	uint64_t active_ms;           // when it last grew or set off a trigger
	// Full samples: the last before the rise, and the nearest to its peak. Or NULL.
	const struct bh_sample *before, *after;
	BH_VEC(struct bh_grower) growers; // those who matter, the culprit first

	const struct bh_event *trigger; // the last, or NULL
	bool is_near_limit;             // by a trigger
	bool is_starting;               // it came in a successor's first seconds, and stayed
	BH_VEC(const struct bh_event *) events;
	bh_folder_files snapshots;

	// Of a leak. The pace is that of its second half, if that is far from the whole's.
	double bytes_per_second;
	bool has_changed_pace;
	uint64_t seconds_left; // from the last sample until there is no room; or BH_UNKNOWN
};
typedef BH_VEC(struct bh_incident) bh_incident_list;

void bh_incident_deinit(struct bh_incident *incident);

uint64_t bh_rise_bytes(const struct bh_incident *incident); // of the resident size
// Whether that is an incident with no trigger to say so.
bool bh_is_large_rise(const struct bh_incident *incident);
uint64_t bh_since_onset_ns(const struct bh_incident *incident, uint64_t time_ms);
uint64_t bh_incident_end_ms(const struct bh_incident *incident); // its death, or `active_ms`
// The process that grew most, or else the one that its trigger names; or BH_NONE.
bh_term bh_culprit_pid(const struct bh_incident *incident);
bool bh_is_backlog(const struct bh_grower *grower); // it is mostly a mailbox that grew

// The part of its run that shows it, with a margin. It borrows the run's samples and events.
struct bh_run bh_run_around(const struct bh_incident *incident);

const struct bh_event *bh_run_end(const struct bh_run *run); // of the node; NULL if none was seen
// BH_UNKNOWN if the sample has no such allocator.
uint64_t bh_sample_blocks(const struct bh_sample *sample, const char *allocator);

// "event_sink <0.104.0>", or "<0.105.0> (deep_handler:handle_request/2)"
void bh_say_sampled(bh_text *out, struct bh_node *node, struct bh_style style,
		    const struct bh_sampled_process *process);
