// Stopping a target's threads, for a bounded time.
//
// The threads are seized by a child of ours, the holder, and never by us. It lives in its own
// session, so Ctrl-Z does not reach it; it lets go at the deadline or as soon as we die or are
// suspended; and a kernel timer kills it shortly after the deadline should it hang or be stopped
// itself. When a tracer dies, the kernel resumes what it had seized. No signal is ever sent to the
// target, and a thread is left alone while a stop would break its system call (call.h).
#pragma once

#include "os/holder.h"
#include "os/procfs.h"

struct bh_hold {
	pid_t target; // set this and zero the rest
	pid_t holder;
	int channel;
	struct bh_hold_table *table; // shared with the holder
	bool is_held;                // the holder still keeps all that it has stopped
	bool is_following;
};

// Begins a hold of these threads, none of which is stopped yet. Later calls name them by their
// place in the list. They stand for `limit_ns` at most, from when the first does.
struct bh_error *bh_hold_begin(struct bh_hold *hold, const bh_threads *threads, uint64_t limit_ns);
void bh_hold_set_limit(struct bh_hold *hold, uint64_t limit_ns); // takes effect with the next stop

// Each of these returns false once the hold has lapsed.

// Stops the given threads, or with NULL all that do not stand yet.
bool bh_hold_stop(struct bh_hold *hold, const bh_ids *threads);
// Stops those of the threads that are asleep in futex.
bool bh_hold_stop_sleepers(struct bh_hold *hold, const bh_ids *threads);
// Lets the given threads run for a moment and stops them again.
bool bh_hold_step(struct bh_hold *hold, const bh_ids *threads, uint64_t run_ns);
// Lets a thread run until it is about to call futex or sched_yield, and returns at once. No other
// may stand meanwhile. The hold's time begins anew when the thread arrives.
bool bh_hold_follow(struct bh_hold *hold, uint32_t thread);
// Waits for that, for `wait_ns` at most. `is_following` is false once the thread stands.
bool bh_hold_await(struct bh_hold *hold, uint64_t wait_ns);

enum bh_thread_state bh_hold_state(const struct bh_hold *hold, size_t thread);
uint64_t bh_hold_started_ns(const struct bh_hold *hold); // 0 while nothing has stood
// Why the kernel refused us a thread, or NULL. The hold has lapsed then.
struct bh_error *bh_hold_refusal(const struct bh_hold *hold);
// True if the threads were still held. `*held_ns` is how long they stood.
bool bh_hold_end(struct bh_hold *hold, uint64_t *held_ns);
void bh_hold_deinit(struct bh_hold *hold);
