// Warnings of what a reading has only in part. A command gives those that bear on its answer.
#pragma once

#include "analysis/node/reading.h"

// Of the tables that changed while they were read; perhaps only those that have binaries.
void bh_warn_of_estimates(struct bh_reading *reading, bool for_binaries);
void bh_warn_of_timers(struct bh_reading *reading);    // that changed likewise
void bh_warn_of_unwritten(struct bh_reading *reading); // binaries, in a crash dump
