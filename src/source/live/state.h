// What reading and saving a running node share.
#pragma once

#include "os/guard.h"
#include "source/capture/pages.h"
#include "source/landmarks.h"

struct bh_live_source {
	struct bh_source source;
	struct bh_capture capture;
	struct bh_debug_info debug_info;
	struct bh_landmarks landmarks;
	unsigned copy_count;
	bool has_told_of_turns;

	// For the stores:
	struct bh_pages pages;
	struct bh_unit constants;
	struct bh_guard guard;
};

static inline struct bh_live_source *bh_live_source_of(struct bh_source *source)
{
	return BH_CONTAINER(source, struct bh_live_source, source);
}

// Brings the source's facts up to date after a capture, of the node or of one process.
void bh_live_note_capture(struct bh_live_source *live, bool is_one_instant);
