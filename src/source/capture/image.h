// The pages that a freeze copied, as a memory.
#pragma once

#include "source/capture/pages.h"

struct bh_image {
	struct bh_memory memory;
	struct bh_memory *live; // for what cannot have changed, such as the program's constants
	struct bh_pages pages;
	bh_words offsets; // of each run, in the file
	int fd;           // in memory, or on disk for a snapshot
};

struct bh_image *bh_image_create(struct bh_memory *live); // with no pages and no file yet
void bh_image_destroy(struct bh_image *image);
