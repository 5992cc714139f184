#include "pace/contention.h"

#include "base/clock.h"
#include "base/parallel.h"
#include "os/counter.h"

#include <fcntl.h>
#include <unistd.h>

#define INTERVAL (20 * BH_MS) // idle time is counted in steps of 10 ms

void bh_contention_init(struct bh_contention *contention, pid_t target, const bh_threads *threads)
{
	*contention = (struct bh_contention){
		.ration = {.our_cores = bh_processor_count(),
			   .machine_cores = (unsigned)sysconf(_SC_NPROCESSORS_ONLN)}};
	bh_activity_init(&contention->threads, target, threads);
	if (contention->threads.fds.count)
		contention->uptime_fd = open("/proc/uptime", O_RDONLY | O_CLOEXEC);
	bh_contention_read(contention);
}

void bh_contention_deinit(struct bh_contention *contention)
{
	if (contention->threads.fds.count && contention->uptime_fd >= 0)
		close(contention->uptime_fd);
	bh_activity_deinit(&contention->threads);
	*contention = (struct bh_contention){0};
}

void bh_contention_read(struct bh_contention *contention)
{
	struct bh_contention_reading reading = {.now_ns = bh_now_ns()};
	if (!contention->threads.fds.count ||
	    reading.now_ns < contention->ration.last.now_ns + INTERVAL)
		return;
	struct bh_activity_sums sums = bh_activity_read(&contention->threads);
	reading.run_ns = sums.run_ns;
	reading.wait_ns = sums.wait_ns;
	struct bh_counter_file file;
	// The second figure is the idle time, in seconds with two decimals.
	bh_counter_load(&file, contention->uptime_fd);
	reading.idle_ns =
		bh_counter(&file, "", 2) * BH_SECOND + bh_counter(&file, "", 3) * 10 * BH_MS;
	reading.ours_ns = bh_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	bh_contention_note(&contention->ration, reading);
}
