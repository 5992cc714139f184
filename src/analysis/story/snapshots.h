// What those who grew held, from the snapshots that the recorder saved.
#pragma once

#include "analysis/story.h"

// Merges their findings with those of the samples. One that cannot be read becomes a warning.
void bh_story_read_snapshots(struct bh_story *story, const struct bh_options *options);
