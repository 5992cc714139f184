// When to sample faster, when to trigger, and whom to blame. It only reckons: the times are given.
// docs/guides/watch.md states the rules.
#pragma once

#include "watch/sampler.h"

// Each is BH_UNKNOWN for the default, which follows the node, or 0 for never.
struct bh_thresholds {
	uint64_t growth_bytes_per_second, process_bytes, message_count, total_bytes;
	uint64_t limit_percent;
	uint64_t cool_down_ns;
	uint64_t creep_bytes;
};

enum bh_cause {
	BH_NEAR_LIMIT,
	BH_GROWTH,
	BH_PROCESS_SIZE,
	BH_QUEUE,
	BH_TOTAL_SIZE,
	BH_CREEP,
	BH_CAUSES
};

struct bh_poll {
	uint64_t time_ns, rss_bytes;
};

// The lowest resident size in each stretch of some minutes.
struct bh_floor {
	uint64_t start_ns, low_bytes; // of the stretch that is under way
	bool is_settled;              // that began after the last trigger, and is not the first
	uint64_t bytes;               // of the last whole one that was; 0 if there is none
	uint64_t base_bytes;          // at first, and then at the last trigger for a creep
	uint64_t saved_bytes;         // the lowest since the last trigger of another cause
};

struct bh_alarm {
	struct bh_thresholds thresholds;
	uint64_t settled_ns; // until then the node is starting, and growth alone means nothing

	BH_VEC(struct bh_poll) polls; // of the last minutes, oldest first
	struct bh_poll first;
	bool is_rising, is_steep; // the second is worth a trigger
	struct bh_poll foot;      // of the rise, while there is one
	uint64_t rise_bytes;

	struct bh_floor floor;

	uint64_t cooled_ns;
	uint64_t saved_bytes; // resident, when something was last to be saved
	uint64_t next_total_bytes, next_percent;
	struct bh_map named; // processes, and how large they were when they were last saved
	bh_term culprit;     // of the last trigger, or BH_NONE
};

struct bh_trigger {
	enum bh_cause cause;
	bool is_update; // no new trigger: the last one's culprit has doubled
	const struct bh_sampled_process *process; // the culprit is one of these two, or neither
	const struct bh_sampled_table *table;
	uint64_t growth_bytes; // of the culprit
};

// Set the first two fields and zero the rest.
void bh_alarm_poll(struct bh_alarm *alarm, struct bh_poll poll);
// Call it after a poll. True if something is to be saved; the trigger points into the survey.
bool bh_alarm_judge(struct bh_alarm *alarm, const struct bh_survey *survey,
		    struct bh_trigger *trigger);
void bh_alarm_deinit(struct bh_alarm *alarm);

const char *bh_cause_name(enum bh_cause cause);
