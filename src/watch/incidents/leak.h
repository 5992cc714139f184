// A slow leak: the floor of a run's resident size, which spikes and cycles leave where it was, has
// risen steadily up to the last sample.
#pragma once

#include "watch/incidents/incident.h"

bool bh_find_leak(const struct bh_run *run, struct bh_incident *leak); // false if there is none
// Sets `seconds_left`, once the leak has its growers.
void bh_foresee(struct bh_incident *leak);
