// What the keys of `top` do.
#pragma once

#include "cli/top/readings.h"

void bh_run_screen(struct bh_top *top); // which has been entered; until the run ends
