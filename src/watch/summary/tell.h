// Puts a summary together: its sentences, its events and its findings.
#pragma once

#include "watch/summary/summary.h"

void bh_summary_tell(struct bh_summary *summary, const struct bh_options *options);
// Then adds as asides the next few incidents, for a page that lets its reader choose.
void bh_summary_tell_others(struct bh_summary *summary, const struct bh_options *options);
