// The incidents of one run.
#pragma once

#include "watch/incidents/incident.h"

// Appends them in order of time, each with its culprits, its events and its snapshots.
void bh_find_incidents(struct bh_recording *recording, const struct bh_run *run,
		       bh_incident_list *all);
