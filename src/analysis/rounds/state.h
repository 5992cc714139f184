// What is kept of the rounds while they are read and judged.
#pragma once

#include "analysis/rounds/tracks.h"

struct bh_rounds {
	uint64_t call_count; // in each round
	struct bh_style style;
	struct bh_tracks tracks;
	struct bh_verdict first, last;
	bh_findings findings;
};
