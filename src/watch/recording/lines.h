// Spells samples and events as the lines of a recording.
#pragma once

#include "base/map.h"
#include "watch/recording/sample.h"

void bh_lines_add(bh_text *lines, const json_t *object);
// `stacks` has the numbers that the file has given to stacks so far. New ones are defined first.
void bh_lines_add_sample(bh_text *lines, struct bh_map *stacks, struct bh_node *node,
			 const struct bh_sample *sample);
