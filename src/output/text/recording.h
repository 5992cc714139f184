// `why` for a recorder's folder. The report's source must be the summary's.
#pragma once

#include "output/text/reports.h"
#include "watch/summary/summary.h"

void bh_report_summary(const struct bh_report *report, const struct bh_summary *summary);
