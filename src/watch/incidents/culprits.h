// Who grew in an incident, by the processes and tables that its samples list.
#pragma once

#include "watch/incidents/incident.h"

// Sets `before`, `after` and `growers` anew, from the samples up to `end_ms`.
void bh_find_growers(struct bh_incident *incident, struct bh_node *node, uint64_t end_ms);
// Whether it had half of its growth or more in a full sample.
bool bh_keeps_growth(const struct bh_grower *grower, const struct bh_sample *sample);
// Whether they are one table or process, or processes that did the same thing.
bool bh_is_same_culprit(const struct bh_grower *one, const struct bh_grower *other);
