// Slowing this program down, so that it neither uses up a CPU quota nor starves a busy node.
//
// No code has to ask. A timer counts the processor time of all our threads and signals the one that
// is running, and the handler sleeps for as long as we are over our ration (ration.h). Priorities
// would not do: they count only within one cgroup, or with autogroups within one session, and a
// reader that is starved while it has the node's mmap lock stalls the node.
#pragma once

#include "os/procfs.h"

enum bh_pace {
	BH_PACE_YIELDING,
	// Rests only so as not to use up a quota. What it takes from the node is repaid afterwards.
	BH_PACE_HURRIED,
	// Never rests by itself, since the node is waiting. See bh_pace_may_hold.
	BH_PACE_HOLDING,
};

// Without it nothing is paced. A forked child is paced from when it yields to a node.
void bh_pace_start(void);
void bh_pace_stop(void);
// From now on, yields to these threads.
void bh_pace_yield_to(pid_t target, const bh_threads *threads);
enum bh_pace bh_pace_set(enum bh_pace pace); // returns the one before
uint64_t bh_pace_rested_ns(void);            // in all

unsigned bh_pace_cores(void);     // how many threads we can keep busy
double bh_pace_quota_cores(void); // that we may use under the tightest quota; 0 if there is none
// How long we may run in one period of a quota; UINT64_MAX if there is none.
uint64_t bh_pace_longest_run_ns(void);
// Whether a hold may begin: half of that, at least, is known to be left. Never waits.
bool bh_pace_has_room(void);
// To be asked every millisecond of a hold, which must end once this is false. When we have had
// our part of a period, it rests until the next if `may_rest`, and is otherwise false.
bool bh_pace_may_hold(bool may_rest);
