// One trace, from getting the probe in to the summary.
#pragma once

#include "source/capture/capture.h"
#include "trace/entry.h"
#include "trace/events.h"

struct bh_trace_plan {
	struct bh_options options;
	uint64_t min_bytes;  // BH_UNKNOWN for no stream of large allocations
	uint32_t allocators; // a bit for each
	bool wants_leaks;
	uint64_t duration_ns;      // or 0
	const char *snapshot_path; // for a failed allocation, or NULL
	uint64_t hold_ns;
	const char *nif_folder; // or NULL
	bool ignores_seccomp;

	bh_take_event *take;
	bool (*is_cancelled)(void *context);
	void *context;
};

// A bit for each allocator of a type such as "binary"; 0 if there is no such type.
uint32_t bh_allocators_of_type(struct bh_bytes type);

struct bh_error *bh_trace_node(const struct bh_trace_plan *plan, pid_t pid);
// Traces the VMs that the command starts, one after the other.
struct bh_error *bh_trace_launch(const struct bh_trace_plan *plan, struct bh_launch *launch);
