#include "base/parallel.h"

#include "base/alloc.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

struct work {
	bh_task *task;
	void *context;
	size_t count;
	atomic_size_t next;
	atomic_uint workers;
	struct bh_error *_Atomic error;
};

static void *run_worker(void *argument)
{
	struct work *work = argument;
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

struct bh_error *bh_parallel(unsigned jobs, size_t count, bh_task *task, void *context)
{
	struct work work = {.task = task, .context = context, .count = count};
	size_t wanted = bh_less(bh_min(jobs, count), 1);
	BH_AUTO_FREE pthread_t *threads = bh_alloc(wanted, sizeof(*threads));
	size_t started = 0;
	while (started < wanted && !pthread_create(&threads[started], NULL, run_worker, &work))
		started++;
	run_worker(&work);
	while (started)
		pthread_join(threads[--started], NULL);
	return atomic_load(&work.error);
}

unsigned bh_processor_count(void)
{
	cpu_set_t set;
	return sched_getaffinity(0, sizeof(set), &set) ? 1 : (unsigned)CPU_COUNT(&set);
}
