// How much of the growth of a node's native memory a trace accounts for. The probe does not see
// every way to get memory, so the node's own figure is read before the trace and after it.
#pragma once

#include "trace/leaks.h"

struct bh_native_level {
	uint64_t bytes; // in use in malloc, driver_alloc and other mappings; or BH_UNKNOWN
	uint64_t ns;
};

// Stops no thread. The level is unknown for a node that cannot be read, or that has its allocators
// turned off and so keeps its own data in malloc. A carrier that comes or goes can put one look out
// by megabytes, so this is the highest of a few for the first level, and else the lowest.
struct bh_native_level bh_native_level_of(pid_t pid, const struct bh_options *options,
					  bool is_first);

struct bh_coverage {
	bool is_known;
	int64_t growth_bytes;
	uint64_t seen_bytes;
	uint64_t missed_bytes; // at least; 0 unless it is enough to matter
};

struct bh_coverage bh_coverage_of(struct bh_native_level before, struct bh_native_level after,
				  const struct bh_leaks *leaks);
// Adds its keys to the event "sampled".
void bh_coverage_describe(const struct bh_coverage *coverage, json_t *event);
