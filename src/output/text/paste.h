// The answer for a paste, as text.
#pragma once

#include "output/text/reports.h"
#include "paste/estimate.h"

void bh_report_estimate(const struct bh_report *report, const struct bh_estimate *estimate);
void bh_report_estimate_findings(const struct bh_report *report,
				 const struct bh_estimate *estimate);
