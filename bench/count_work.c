// Linked into a copy of beamheap in place of bh_parallel, to count the work of each thread.
//
// It also works out how long the run would take with a core for each of its jobs. A parallel part
// then takes its work divided by its jobs, or its longest task if that is more. Waiting for locks
// or for memory is not counted, so a real machine is somewhat slower.
//
// At the end it prints one line of JSON on standard error. All times are processor seconds.
#include "base/alloc.h"
#include "base/parallel.h"

#include <pthread.h>
#include <stdio.h>
#include <time.h>

#define MOST_WORKERS 64

struct part {
	bh_task *task;
	void *context;
	double work, longest;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static double worker_seconds[MOST_WORKERS];
// What the parts that this thread has run change in its own time, for all work and with more cores.
static _Thread_local double more_work, more_span;
static _Thread_local double counted; // of its own time, what was in parallel parts
static _Thread_local unsigned depth; // of the tasks that it is in

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
struct bh_error *__real_bh_parallel(unsigned jobs, size_t count, bh_task *task, void *context);
struct bh_error *__wrap_bh_parallel(unsigned jobs, size_t count, bh_task *task, void *context);
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static double seconds_on(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double own_seconds(void)
{
	return seconds_on(CLOCK_THREAD_CPUTIME_ID);
}

static struct bh_error *run_task(void *context, size_t index, unsigned worker)
{
	struct part *part = context;
	double start = own_seconds();
	double work_before = more_work;
	double span_before = more_span;
	depth++;
	struct bh_error *error = part->task(part->context, index, worker);
	depth--;
	double own = own_seconds() - start;
	double span = own + more_span - span_before;
	pthread_mutex_lock(&lock);
	part->work += own + more_work - work_before;
	part->longest = span > part->longest ? span : part->longest;
	worker_seconds[worker % MOST_WORKERS] += depth ? 0 : own;
	pthread_mutex_unlock(&lock);
	more_work = work_before;
	more_span = span_before;
	return error;
}

struct bh_error *__wrap_bh_parallel(unsigned jobs, size_t count, bh_task *task, void *context)
{
	struct part part = {.task = task, .context = context};
	double start = own_seconds();
	struct bh_error *error = __real_bh_parallel(jobs, count, run_task, &part);
	double own = own_seconds() - start;
	double even = part.work / (double)bh_max(bh_min(jobs, count), 1);
	more_work += part.work - own;
	more_span += (even > part.longest ? even : part.longest) - own;
	counted += depth ? 0 : own;
	return error;
}

__attribute__((destructor)) static void print_counts(void)
{
	double own = own_seconds();
	fprintf(stderr, "{\"work\": %f, \"alone\": %f, \"span\": %f, \"workers\": [",
		seconds_on(CLOCK_PROCESS_CPUTIME_ID), own - counted, own + more_span);
	for (size_t i = 0; i < MOST_WORKERS && worker_seconds[i] > 0; i++)
		fprintf(stderr, "%s%f", i ? ", " : "", worker_seconds[i]);
	fprintf(stderr, "]}\n");
}
