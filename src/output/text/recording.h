// `why` for a recorder's folder.
#pragma once

#include "output/text/reports.h"
#include "watch/summary/summary.h"

void bh_report_summary(const struct bh_report *report, const struct bh_summary *summary);
