// From --max-memory to the budget, and the end of a run that does not fit.
#pragma once

#include "source/capture/capture.h"

uint64_t bh_default_max_memory(void);
// Leaves in `options` the bytes that may be allocated, and the jobs that those have room for.
void bh_impose_budget(struct bh_options *options);
// Makes us the first choice of the OOM killer, before the node. Children inherit that.
void bh_volunteer_for_oom(void);
