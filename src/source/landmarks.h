// What a live node and a core both have to be searched for, and a snapshot has written down: the
// list of processes, the cookie, the code path and the language.
#pragma once

#include "source/capture/capture.h"
#include "source/debug_info.h"
#include "source/kind.h"

struct bh_landmarks {
	struct bh_capture *capture;
	bh_listings named; // the registered processes among the system's own
};

// For a capture that has its `vm`. Sets the source's node and what its facts say of the VM, and
// initialises `debug_info`, which then needs the landmarks.
struct bh_error *bh_landmarks_init(struct bh_landmarks *landmarks, struct bh_capture *capture,
				   struct bh_source *source, struct bh_debug_info *debug_info);
void bh_landmarks_deinit(struct bh_landmarks *landmarks);

struct bh_error *bh_list_processes(struct bh_capture *capture, bh_listings *listings);
struct bh_error *bh_peek_process(struct bh_capture *capture, struct bh_listing listing,
				 bh_visit *visit, void *context);
