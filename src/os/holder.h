// The child process that holds a target's threads, and the table through which hold.c directs it.
#pragma once

#include "base/units.h"
#include "os/call.h"

#define BH_HOLDER_NAME "beamheap-hold"
#define BH_MOST_HELD 16384
#define BH_WATCHDOG_GRACE (5 * BH_MS)

enum bh_thread_state {
	// Not stopped:
	BH_THREAD_FREE,
	BH_THREAD_SPARED, // a stop would have broken the system call that it waits in
	BH_THREAD_GONE,
	// Stopped:
	BH_THREAD_RUNNING,  // in its own code
	BH_THREAD_IN_CALL,  // at a system call other than the next two
	BH_THREAD_YIELDING, // at sched_yield
	BH_THREAD_ASLEEP,   // at a wait in futex
};

static inline bool bh_thread_stands(enum bh_thread_state state)
{
	return state >= BH_THREAD_RUNNING;
}

// Each is one byte on the channel, applies to the chosen threads, and is answered with one byte.
enum bh_hold_order {
	BH_ORDER_STOP = 1,
	BH_ORDER_STOP_SLEEPERS,
	BH_ORDER_STEP,
	BH_ORDER_FOLLOW,
	BH_ORDER_END,
};

struct bh_hold_table {
	pid_t target;
	size_t count;
	uint64_t limit_ns, run_ns;
	uint64_t started_ns, ended_ns;
	bool is_refused; // a thread could not be seized
	bool is_leaving; // the holder exits with its answer to BH_ORDER_END
	struct bh_held_thread {
		pid_t id;
		enum bh_thread_state state;
		int signal; // caught on its way to the thread, and passed on when it resumes
		bool is_chosen, is_seized;
		bool is_entering; // it stands before its system call
		struct bh_call waited_in;
	} threads[BH_MOST_HELD];
};

// For a child that was just forked. `parent_status` is the path of its parent's /proc/PID/stat.
_Noreturn void bh_holder_run(int channel, const char *parent_status, struct bh_hold_table *table);
