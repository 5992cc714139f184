// Learning a profile from a VM in which processes with known contents have been planted.
#pragma once

#include "erts/vm.h"

// An expression for -eval. It plants the processes, prints what the VM says of them, ends that
// with a line "done", and waits for its input to close.
extern const char bh_planting_script[];

struct bh_calibration {
	struct bh_profile profile; // in: the likeliest shipped one; out: what was learned
	unsigned learned_count;    // values that planted data showed
	unsigned assumed_count;    // values that were taken to keep their distance from a neighbour
};

// Fails unless the result gives every planted process the size that the VM reported.
struct bh_error *bh_learn(struct bh_calibration *calibration, const struct bh_roots *roots,
			  struct bh_memory *memory, const char *report);
