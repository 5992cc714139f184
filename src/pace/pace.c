#include "pace/pace.h"

#include "base/clock.h"
#include "base/parallel.h"
#include "pace/contention.h"
#include "pace/quota.h"

#include <errno.h>
#include <math.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>
#include <unistd.h>

#define TIMER_INTERVAL_US 1000 // the kernel rounds it up to a tick
#define QUOTA_INTERVAL (500 * BH_US)
#define REST (4 * BH_MS)
#define REST_WHILE_HOLDING BH_MS

// The signal handler needs it, so there is one for the program. The handler never waits for `lock`.
static struct {
	atomic_flag lock;
	pid_t owner; // the program that started it
	bh_quotas quotas;
	struct bh_contention contention;
	uint64_t quotas_read_ns, rested_until_ns;
	_Atomic enum bh_pace pace;
	atomic_bool is_over_ration;
	atomic_uint_fast64_t rested_ns;
} pacer = {.lock = ATOMIC_FLAG_INIT};

static void lock(void)
{
	while (atomic_flag_test_and_set(&pacer.lock))
		sched_yield();
}

static void unlock(void)
{
	atomic_flag_clear(&pacer.lock);
}

static void read_quotas(void)
{
	uint64_t now = bh_now_ns();
	if (now < pacer.quotas_read_ns + QUOTA_INTERVAL)
		return;
	pacer.quotas_read_ns = now;
	BH_EACH(quota, pacer.quotas)
		bh_quota_read(quota);
}

static bool is_over_ration(enum bh_pace pace)
{
	read_quotas();
	bh_contention_read(&pacer.contention);
	bool is_in_debt = pacer.contention.ration.debt_ns;
	bool is_out_of_room = false;
	BH_EACH(quota, pacer.quotas) {
		is_in_debt |= quota->ration.debt_ns != 0;
		is_out_of_room |= !bh_quota_room_ns(&quota->ration);
	}
	return is_out_of_room || (is_in_debt && pace == BH_PACE_YIELDING);
}

// While another thread takes the readings, its last answer stands. If it is this thread that was
// interrupted while it had the lock, it must not wait at all.
static void on_timer(int number)
{
	(void)number;
	int cause = errno;
	bool has_read = false;
	while (pacer.pace != BH_PACE_HOLDING) {
		if (!atomic_flag_test_and_set(&pacer.lock)) {
			has_read = true;
			pacer.is_over_ration = is_over_ration(pacer.pace);
			uint64_t now = bh_now_ns();
			if (pacer.is_over_ration && now >= pacer.rested_until_ns) {
				pacer.rested_until_ns = now + REST;
				pacer.rested_ns += REST;
			}
			unlock();
		}
		if (!has_read || !pacer.is_over_ration)
			break;
		bh_sleep(REST);
	}
	errno = cause;
}

static void set_timer(long interval_us)
{
	struct timeval interval = {.tv_usec = interval_us};
	setitimer(ITIMER_PROF, &(struct itimerval){interval, interval}, NULL);
}

static void run_timer_if_needed(void)
{
	if (!pacer.quotas.count && !pacer.contention.threads.fds.count)
		return;
	sigaction(SIGPROF, &(struct sigaction){.sa_handler = on_timer, .sa_flags = SA_RESTART},
		  NULL);
	set_timer(TIMER_INTERVAL_US);
}

void bh_pace_stop(void)
{
	set_timer(0);
	lock();
	bh_quotas_deinit(&pacer.quotas);
	bh_contention_deinit(&pacer.contention);
	pacer.owner = 0;
	pacer.quotas_read_ns = 0;
	unlock();
}

void bh_pace_start(void)
{
	bh_pace_stop();
	lock();
	pacer.owner = getpid();
	bh_quotas_init(&pacer.quotas);
	read_quotas();
	unlock();
	run_timer_if_needed();
}

void bh_pace_yield_to(pid_t target, const bh_threads *threads)
{
	if (!pacer.owner)
		return;
	if (pacer.owner != getpid()) // a forked child has no timer, and its clock begins at zero
		bh_pace_start();
	lock();
	uint64_t debt_ns = pacer.contention.ration.debt_ns;
	bh_contention_deinit(&pacer.contention);
	bh_contention_init(&pacer.contention, target, threads);
	pacer.contention.ration.debt_ns = pacer.contention.threads.fds.count ? debt_ns : 0;
	unlock();
	run_timer_if_needed();
}

enum bh_pace bh_pace_set(enum bh_pace pace)
{
	return atomic_exchange(&pacer.pace, pace);
}

uint64_t bh_pace_rested_ns(void)
{
	return pacer.rested_ns;
}

double bh_pace_quota_cores(void)
{
	double least = 0;
	BH_EACH(quota, pacer.quotas) {
		double cores = (double)bh_quota_usable_ns(&quota->ration) /
			       (double)quota->ration.period_ns;
		least = least > 0 && least < cores ? least : cores;
	}
	return least;
}

unsigned bh_pace_cores(void)
{
	double cores = bh_pace_quota_cores();
	return (unsigned)bh_min(bh_processor_count(),
				cores > 0 ? (uint64_t)ceil(cores) : UINT64_MAX);
}

uint64_t bh_pace_longest_run_ns(void)
{
	uint64_t least = UINT64_MAX;
	BH_EACH(quota, pacer.quotas)
		least = bh_min(least, bh_quota_usable_ns(&quota->ration));
	return least;
}

bool bh_pace_has_room(void)
{
	bool has_room = true;
	lock();
	read_quotas();
	BH_EACH(quota, pacer.quotas)
		has_room &= quota->ration.has_base &&
			    bh_quota_room_ns(&quota->ration) >= bh_pace_longest_run_ns() / 2;
	unlock();
	return has_room;
}

bool bh_pace_may_hold(bool may_rest)
{
	while (pacer.quotas.count) {
		bool has_room = true;
		bool is_nearly_spent = false;
		lock();
		read_quotas();
		BH_EACH(quota, pacer.quotas) {
			has_room &= bh_quota_room_ns(&quota->ration) != 0;
			is_nearly_spent |= bh_quota_is_nearly_spent(&quota->ration);
		}
		unlock();
		if (has_room || is_nearly_spent || !may_rest)
			return has_room;
		bh_sleep(REST_WHILE_HOLDING);
	}
	return true;
}
