// Taking turns at a target's threads with any other beamheap on the machine.
//
// A claim is a lock on a range of /proc/PID/ns/pid, and the range is a span of time. That is the
// same file from every container and for every user who may read the target, so nothing is created
// and nothing can be left behind. The kernel drops the claims of a program that dies, and those of
// one that is suspended run out. Where the kernel has no such locks, nobody has a claim.
#pragma once

#include "base/units.h"

#include <sys/types.h>

enum bh_claim_kind {
	BH_HOLDING,
	BH_RESTING_FROM_STOP,
	BH_RESTING_FROM_PARK,
};

struct bh_turn {
	pid_t target; // set this and zero the rest
	bool is_open;
	int fd;
	uint64_t key; // of the target, among the programs of its namespace
};

void bh_turn_deinit(struct bh_turn *turn);

// From now on. It adds to what we have claimed, whatever others have.
void bh_turn_claim(struct bh_turn *turn, enum bh_claim_kind kind, uint64_t ns);
void bh_turn_release(struct bh_turn *turn, enum bh_claim_kind kind);
// How long a claim of another still runs; 0 if there is none.
uint64_t bh_turn_others_ns(struct bh_turn *turn, enum bh_claim_kind kind);
