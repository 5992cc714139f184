#pragma once

#include "base/units.h"

#include <time.h>

uint64_t bh_clock_ns(clockid_t clock);
uint64_t bh_now_ns(void); // monotonic
void bh_sleep(uint64_t ns);
