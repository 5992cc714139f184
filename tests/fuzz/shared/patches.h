// For targets whose input is patches to the words of one sound image, which is too large to be an
// input itself. Little of it is ever looked at, so the mutator aims at what was read.
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "os/memory.h"

// An aim is the places in the image that one line of code read. Each aim has the same chance, so
// the allocators' few structures are hit as often as the thousands of atoms.
struct image {
	char *bytes;
	size_t size;
	BH_VEC(bh_spans) aims;
	struct bh_map aim_index;
	size_t favoured_count; // half of all mutants keep to so many of the first aims, unless 0
};

// Loads the file that BEAMHEAP_IMAGE names, or exits.
void image_load(struct bh_error *(*load)(const char *path));
void image_aim(struct image *image, uint64_t key, struct bh_span span);
uint64_t key_of_callers(void);

// Calls `use` while the image has the patches.
void image_try(struct image *image, const uint8_t *data, size_t size,
	       void (*use)(const uint8_t *data, size_t size));
size_t mutate_patches(const struct image *image, uint8_t *data, size_t size, size_t max_size,
		      unsigned seed);
