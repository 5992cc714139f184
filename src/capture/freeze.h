// One picture of the whole node, taken with every thread stopped.
#pragma once

#include "capture/capture.h"
#include "capture/pages.h"

struct bh_image {
	struct bh_memory memory;
	struct bh_memory *live; // for what cannot have changed, such as the program's constants
	struct bh_pages pages;
	bh_words offsets; // of each run, in the file
	int fd;           // in memory, or on disk for a snapshot
};

// Sets the capture's image, and makes it the memory that everything is read from.
struct bh_error *bh_capture_freeze(struct bh_capture *capture);
void bh_image_destroy(struct bh_image *image);

// Says how long copying `bytes` will stop the node, and returns the time after which to give up.
uint64_t bh_freeze_announce(struct bh_capture *capture, uint64_t bytes);
