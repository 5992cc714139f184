#pragma once

#include "analysis/path/values.h"
#include "output/text/report.h"

// The one value that was asked for stands alone, so that it can be piped. Others follow their
// paths. With `may_break`, lines are broken to fit the page.
void bh_report_values(const struct bh_report *report, const struct bh_values *values,
		      bool is_one_asked, bool may_break);
