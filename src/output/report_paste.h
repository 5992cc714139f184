// The answer for a paste, as text and as the keys of a JSON object.
#pragma once

#include "analysis/estimate.h"
#include "output/json.h"
#include "output/reports.h"

void bh_report_estimate(const struct bh_report *report, const struct bh_estimate *estimate);
void bh_report_estimate_findings(const struct bh_report *report,
				 const struct bh_estimate *estimate);
void bh_json_estimate(struct bh_json *json, const struct bh_estimate *estimate, size_t limit);
