// `why --json` for a recorder's folder.
#pragma once

#include "output/json/json.h"
#include "watch/summary/summary.h"

void bh_json_story(struct bh_json *json, const struct bh_summary *summary, size_t limit);
void bh_json_incidents(struct bh_json *json, const struct bh_summary *summary, size_t limit);
