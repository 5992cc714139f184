// What the files of `top` share.
#pragma once

#include "cli/cli.h"
#include "output/report_monitor.h"

// A reading that takes long or needs much memory runs in a child process. Keys then work meanwhile,
// it can be called off at any moment, and what it allocated goes back to the system.
struct bh_job {
	pid_t pid; // 0 unless it runs
	int fd;
	bh_text output; // standard output and standard error
	bool has_failed;
	uint64_t cpu_ns, ended_ns;
};

typedef struct bh_error *bh_job_body(struct bh_invocation *call);
// Calls off the job that runs. The child has a copy of `call`, without its source.
void bh_job_start(struct bh_job *job, const struct bh_invocation *call, bh_job_body *body);
bool bh_job_collect(struct bh_job *job); // without waiting; true when it has just ended
void bh_job_stop(struct bh_job *job);
void bh_job_deinit(struct bh_job *job);

// The readings, and when each is due.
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

// Does the work that is due, or waits a moment for some, for a job, or for input on `fd` if that is
// not -1. False once the time is up, or a signal or the loss of `fd` ends the run.
bool bh_top_advance(struct bh_top *top, int fd);

// Takes over the terminal. False if there is none, or terminfo does not say how to draw on it.
bool bh_enter_screen(void);
void bh_leave_screen(void); // if it was entered
void bh_run_screen(struct bh_top *top);
// Writes `text` from a column of a line, cut to `room` cells with a `>`, and returns how many it
// took. With a negative line it only measures.
int bh_draw_text(int line, int column, int room, const char *text);
void bh_set_ink(enum bh_ink ink, bool is_reversed);
