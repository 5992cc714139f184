// The readings of `top`, and when each is due.
#pragma once

#include "cli/top/job.h"
#include "output/text/monitor.h"

struct bh_top {
	struct bh_invocation *call;
	struct bh_monitor monitor;
	struct bh_selection selection;
	char os_pid[24]; // by which jobs open the node, whose name could pass to another
	uint64_t every_ns, end_ns;
	uint64_t next_ns, spent_ns; // of the monitor's reading
	bool has_changed;           // rows have, since this was cleared
	struct bh_error *end;       // why there will be no more readings

	bool wants_ledger;
	uint64_t next_ledger_ns;
	struct bh_job ledger, descent;
	char *ledger_problem;
};

// The options for a reading that must not stop the node or take much of its machine.
struct bh_options bh_gently(struct bh_options options);

// Does the work that is due, or waits a moment for some, for a job, or for input on `fd` if that is
// not -1. False once the time is up, or a signal or the loss of `fd` ends the run.
bool bh_top_advance(struct bh_top *top, int fd);
