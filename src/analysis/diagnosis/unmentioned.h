// Nothing large goes unmentioned: a line of the ledger that the findings leave mostly uncovered
// gets a finding of its own, with what is known of it.
#pragma once

#include "analysis/diagnosis/verdict.h"

void bh_find_unmentioned(struct bh_verdict *verdict); // once every kind has been applied
