// The findings that the samples alone give: who grew, and by how much.
#pragma once

#include "analysis/story.h"

void bh_story_blame(struct bh_story *story);
