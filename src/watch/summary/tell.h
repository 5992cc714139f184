// Puts a summary together: its sentences, its events and its findings.
#pragma once

#include "watch/summary/summary.h"

void bh_summary_tell(struct bh_summary *summary, const struct bh_options *options);
