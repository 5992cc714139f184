#pragma once

#include "base/error.h"

#include <stddef.h>

// `worker` is below the number of jobs and belongs to one thread at a time.
typedef struct bh_error *bh_task(void *context, size_t index, unsigned worker);

// Runs the task for each index below `count`, in order of index, on up to `jobs` threads, the
// caller's among them. The first error stops the rest and is returned.
struct bh_error *bh_parallel(unsigned jobs, size_t count, bh_task *task, void *context);
// The same in two steps. The other threads begin at once, and the caller joins them when it is
// free.
struct bh_work *bh_work_start(unsigned jobs, size_t count, bh_task *task, void *context);
struct bh_error *bh_work_finish(struct bh_work *work); // and frees it

// For work that may be part of other work: how many threads it can have, the caller's among them,
// without the program running more than it was allowed. That is one until bh_allow_jobs is called.
unsigned bh_free_jobs(void);
void bh_allow_jobs(unsigned jobs);

unsigned bh_processor_count(void);
