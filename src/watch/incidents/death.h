// How a run ended, if that was a death, and which of its incidents led there.
#pragma once

#include "watch/incidents/incident.h"

// Gives the death to one of the run's incidents, or appends one that has nothing else.
void bh_place_death(const struct bh_run *run, bh_incident_list *incidents);
// Whether the node still had that memory when its samples end.
bool bh_still_stands(const struct bh_incident *incident);
