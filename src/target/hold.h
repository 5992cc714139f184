// Stopping a target's threads, for a bounded time.
//
// The threads are seized by a child of ours, the holder, and never by us. It lives in its own
// session, so Ctrl-Z does not reach it; it lets go at the deadline or as soon as we die or are
// suspended; and a kernel timer kills it shortly after the deadline should it hang or be stopped
// itself. When a tracer dies, the kernel resumes what it had seized. No signal is ever sent to the
// target.
#pragma once

#include "target/procfs.h"

enum bh_thread_state {
	BH_THREAD_RUNNING, // in its own code
	BH_THREAD_IN_CALL, // in a system call other than futex
	BH_THREAD_ASLEEP,  // in futex
	BH_THREAD_GONE,
};

struct bh_hold {
	pid_t target; // set this and zero the rest
	pid_t holder;
	int channel;
	struct bh_hold_table *table; // shared with the holder
	size_t count;
	uint64_t started_ns, deadline_ns;
	bool is_held;
};

// On success the threads stand still until bh_hold_end, or for `limit_ns`. If they could not all
// be stopped in that time, this succeeds with `is_held` false.
struct bh_error *bh_hold_begin(struct bh_hold *hold, const bh_threads *threads, uint64_t limit_ns);
enum bh_thread_state bh_hold_state(const struct bh_hold *hold, size_t thread);
// Lets the given threads run for a moment and stops them again. False once the hold has lapsed.
bool bh_hold_step(struct bh_hold *hold, const bh_ids *threads, uint64_t run_ns);
// True if the threads were still held. `*held_ns` is how long they stood.
bool bh_hold_end(struct bh_hold *hold, uint64_t *held_ns);
void bh_hold_deinit(struct bh_hold *hold);
