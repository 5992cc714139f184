// `why` for a recorder's folder. The report's source must be the story's.
#pragma once

#include "analysis/story.h"
#include "output/reports.h"

void bh_report_story(const struct bh_report *report, const struct bh_story *story);
