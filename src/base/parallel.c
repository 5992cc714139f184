#include "base/parallel.h"

#include "base/alloc.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

static atomic_int allowed_jobs = 1;
static atomic_int busy_jobs = 1;

struct bh_work {
	bh_task *task;
	void *context;
	size_t count;
	atomic_size_t next;
	atomic_uint workers;
	struct bh_error *_Atomic error;
	size_t started;
	pthread_t threads[];
};

static void *run_worker(void *argument)
{
	struct bh_work *work = argument;
	unsigned worker = atomic_fetch_add(&work->workers, 1);
	while (!atomic_load(&work->error)) {
		size_t index = atomic_fetch_add(&work->next, 1);
		if (index >= work->count)
			break;
		struct bh_error *error = work->task(work->context, index, worker);
		struct bh_error *none = NULL;
		if (error && !atomic_compare_exchange_strong(&work->error, &none, error))
			bh_error_destroy(error);
	}
	return NULL;
}

static void *run_thread(void *work)
{
	run_worker(work);
	busy_jobs--;
	return NULL;
}

struct bh_work *bh_work_start(unsigned jobs, size_t count, bh_task *task, void *context)
{
	size_t wanted = bh_less(bh_min(jobs, count), 1);
	struct bh_work *work = bh_alloc(1, sizeof(*work) + wanted * sizeof(*work->threads));
	work->task = task;
	work->context = context;
	work->count = count;
	busy_jobs += (int)wanted;
	while (work->started < wanted &&
	       !pthread_create(&work->threads[work->started], NULL, run_thread, work))
		work->started++;
	busy_jobs -= (int)(wanted - work->started);
	return work;
}

struct bh_error *bh_work_finish(struct bh_work *work)
{
	run_worker(work);
	int is_waiting = work->started != 0;
	busy_jobs -= is_waiting;
	while (work->started)
		pthread_join(work->threads[--work->started], NULL);
	busy_jobs += is_waiting;
	struct bh_error *error = atomic_load(&work->error);
	free(work);
	return error;
}

struct bh_error *bh_parallel(unsigned jobs, size_t count, bh_task *task, void *context)
{
	return bh_work_finish(bh_work_start(jobs, count, task, context));
}

unsigned bh_free_jobs(void)
{
	int idle = allowed_jobs - busy_jobs;
	return idle > 0 ? (unsigned)idle + 1 : 1;
}

void bh_allow_jobs(unsigned jobs)
{
	allowed_jobs = (int)jobs;
}

unsigned bh_processor_count(void)
{
	cpu_set_t set;
	return sched_getaffinity(0, sizeof(set), &set) ? 1 : (unsigned)CPU_COUNT(&set);
}
