#pragma once

#include "base/units.h"

#include <time.h>

uint64_t bh_clock_ns(clockid_t clock); // 0 if there is no such clock
uint64_t bh_now_ns(void);              // monotonic
struct timespec bh_timespec(uint64_t ns);
void bh_sleep(uint64_t ns);
