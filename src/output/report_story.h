// `why` for a recorder's folder. The report's or the object's source must be the story's.
#pragma once

#include "analysis/story.h"
#include "output/json.h"
#include "output/reports.h"

void bh_report_story(const struct bh_report *report, const struct bh_story *story);
void bh_json_story(struct bh_json *json, const struct bh_story *story, size_t limit);
