// What those who grew held, from the snapshots that the recorder saved.
#pragma once

#include "watch/summary/summary.h"

// Merges their findings with those of the samples. One that cannot be read becomes a warning.
void bh_summary_read_snapshots(struct bh_summary *summary, const struct bh_options *options);
