// `why --json` for a recorder's folder. The object's source must be the story's.
#pragma once

#include "analysis/story.h"
#include "output/json.h"

void bh_json_story(struct bh_json *json, const struct bh_story *story, size_t limit);
