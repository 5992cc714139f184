#pragma once

#include "analysis/search/search.h"
#include "output/text/report.h"

void bh_report_matches(const struct bh_report *report, const struct bh_search *search,
		       const struct bh_needle *needle);
