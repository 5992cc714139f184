// A reading that takes long or needs much memory runs in a child process. Keys then work meanwhile,
// it can be called off at any moment, and what it allocated goes back to the system.
#pragma once

#include "cli/cli.h"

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
