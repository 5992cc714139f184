// Puts a story together: its sentences, its events and its findings.
#pragma once

#include "analysis/story.h"

void bh_story_tell(struct bh_story *story, const struct bh_options *options);
