// `why --json` for a recorder's folder. The object's source must be the summary's.
#pragma once

#include "output/json/json.h"
#include "watch/summary/summary.h"

void bh_json_summary(struct bh_json *json, const struct bh_summary *summary, size_t limit);
