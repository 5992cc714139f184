// What the recorder is asked to do, and what it tells its caller.
#pragma once

#include "watch/alarm.h"

#define BH_LEAST_QUOTA BH_MIB

struct bh_watch_counts {
	uint64_t triggers[BH_CAUSES];
	uint64_t saved_count, unsaved_count;
};

struct bh_watch_plan {
	const char *target, *folder;
	struct bh_options options; // for saves; sampling needs no budget
	struct bh_thresholds thresholds;
	uint64_t every_ns, duration_ns; // each 0 for the default
	uint64_t quota_bytes;           // of the folder
	bool follows, redacts;
	const char *command; // for the shell, or NULL

	// Every event has `event`, `time_ms` and `summary`.
	void (*tell)(void *context, const json_t *event);
	// With each sample that is recorded, and with NULL when there will be none for a while.
	struct bh_error *(*publish)(void *context, const char *node, const struct bh_sample *sample,
				    const struct bh_watch_counts *counts);
	bool (*is_cancelled)(void *context);
	void *context;
	void (*enter_child)(void); // first thing in each that saves or thins
};
