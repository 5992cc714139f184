// The answer for a paste, as text.
#pragma once

#include "analysis/estimate.h"
#include "output/reports.h"

void bh_report_estimate(const struct bh_report *report, const struct bh_estimate *estimate);
void bh_report_estimate_findings(const struct bh_report *report,
				 const struct bh_estimate *estimate);
