// The keys of the answer for a paste. docs/guides/paste.md lists them.
#pragma once

#include "output/json/json.h"
#include "paste/estimate.h"

void bh_json_estimate(struct bh_json *json, const struct bh_estimate *estimate, size_t limit);
