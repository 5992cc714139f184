#include "base/clock.h"

#include <errno.h>

uint64_t bh_clock_ns(clockid_t clock)
{
	struct timespec now = {0};
	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * BH_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t bh_now_ns(void)
{
	return bh_clock_ns(CLOCK_MONOTONIC);
}

struct timespec bh_timespec(uint64_t ns)
{
	return (struct timespec){(time_t)(ns / BH_SECOND), (long)(ns % BH_SECOND)};
}

void bh_sleep(uint64_t ns)
{
	struct timespec left = bh_timespec(ns);
	while (nanosleep(&left, &left) && errno == EINTR)
		;
}
