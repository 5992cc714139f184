// How a source is to be read.
#pragma once

#include "base/observer.h"
#include "os/memory.h"

struct bh_options {
	uint64_t max_pause_ns, max_park_ns;
	uint64_t max_memory_bytes;
	unsigned jobs;
	bool freeze;
	bool read_swapped;
	bool passes_over_busy;      // a process that does not rest gives its sizes, at once
	bool keeps_off_disk;        // a compressed or piped file is unpacked in memory
	bool shows_data;            // the source need not hide what it says of itself
	bool is_halting;            // the probe holds the node as it exits
	bool with_contents;         // of off-heap binaries
	const char *profile_path;   // use this profile and no other
	const char *exe_path;       // of a core's program, in place of the path that it names
	const char *debug_folder;   // has .beam files that were not stripped, or is NULL
	struct bh_memory *stand_in; // reads a live target in place of the kernel, or NULL
	struct bh_observer *observer;
};
