// The findings that the samples alone give: who grew, and by how much.
#pragma once

#include "watch/summary/summary.h"

void bh_summary_blame(struct bh_summary *summary);
