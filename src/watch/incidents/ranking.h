// The incidents of all the runs in a recording, the worst first, with repeats together.
#pragma once

#include "watch/incidents/incident.h"

struct bh_repeats {
	const struct bh_incident *worst;
	const struct bh_incident *told; // the worst, or one nearly as bad that was saved
	BH_VEC(const struct bh_incident *) members; // in order of time
};

struct bh_ranking {
	bh_incident_list all;                       // in order of time
	BH_VEC(const struct bh_incident *) ordered; // each by itself, the worst first
	BH_VEC(struct bh_repeats) groups;           // the worst first
};

// Those that were over before `since_ms` are only in `all`.
void bh_ranking_init(struct bh_ranking *ranking, struct bh_recording *recording, uint64_t since_ms);
void bh_ranking_deinit(struct bh_ranking *ranking);

// By "2" for the second group, or "2.5" for the fifth of its members.
struct bh_error *bh_ranking_choose(const struct bh_ranking *ranking, const char *id,
				   const struct bh_repeats **group,
				   const struct bh_incident **incident);
// The rise, or what its culprit grew by where there was none.
uint64_t bh_incident_bytes(const struct bh_incident *incident);
