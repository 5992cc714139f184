// The system call that a thread is in, and what stopping the thread does to it.
//
// A stop wakes a thread that waits in the kernel. Some calls then carry on unnoticed. Others fail
// with EINTR, return after part of their data, or begin their timeout again; see signal(7).
//
// These functions make system calls and nothing else, so a forked child may use them.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct bh_call {
	long number; // negative if there is no call
	uint64_t arguments[6];
};

// The call that a thread waits in. There is none if the thread is running, or if /proc does not
// tell. Asking does not disturb the thread.
struct bh_call bh_call_waited_in(pid_t target, pid_t thread);
// Whether the call goes on as if nothing had happened, given bh_call_restart.
bool bh_call_survives_stop(const struct bh_call *call);
bool bh_call_is_futex_wait(const struct bh_call *call);

// The rest is for the tracer of a stopped thread.

// The call that it is entering or leaving. False if the thread is gone.
bool bh_call_of_stopped(pid_t thread, struct bh_call *call);
// If the stop made a call fail with EINTR, the call begins again when the thread resumes. `before`
// is what the thread waited in just before the stop.
void bh_call_restart(pid_t thread, const struct bh_call *before);
