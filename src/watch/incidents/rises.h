// Where the resident size of a run rose. It looks at nothing but times and sizes.
#pragma once

#include "watch/incidents/incident.h"

#define BH_DRIFT_RATIO 20 // a climb that is so many times slower than another is no part of it

// Appends every notable climb, in order of time. A dip or a level stretch ends one, so a spike may
// come in several pieces.
void bh_find_climbs(const struct bh_run *run, bh_incident_list *climbs);
// From a low to the high that is farthest above it, whatever lies between.
struct bh_incident bh_find_largest_rise(const struct bh_run *run);

const struct bh_sample *bh_find_onset(const struct bh_sample *low, const struct bh_sample *peak);
double bh_slope(const struct bh_sample *from, const struct bh_sample *to); // in bytes a millisecond
// Sets the top of a rise, and what follows from that.
void bh_set_top(struct bh_incident *rise, const struct bh_sample *top);
