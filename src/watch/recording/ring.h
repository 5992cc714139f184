// Writes samples and events to a recorder's folder: whole lines, to a few segments of which the
// oldest is dropped. Nothing is buffered, so a kill loses nothing.
#pragma once

#include "base/map.h"
#include "watch/recording/folder.h"
#include "watch/recording/sample.h"

#define BH_SEGMENT_SHARE 8 // of the ring

struct bh_ring {
	const char *folder;
	uint64_t most_bytes; // of all segments together
	int lock, fd;
	uint64_t number, size_bytes; // of the open segment
	json_t *start;               // the line that opens each segment
	struct bh_map stacks;        // the numbers that the open segment has given them
};

// Makes the folder if need be. Fails if another recorder writes there.
struct bh_error *bh_ring_init(struct bh_ring *ring, const char *folder, uint64_t most_bytes);
void bh_ring_deinit(struct bh_ring *ring);

// After a failure the ring is as it was, and the call may be made again.
struct bh_error *bh_ring_begin(struct bh_ring *ring, json_t *start); // for each run of a VM
struct bh_error *bh_ring_add_event(struct bh_ring *ring, const json_t *event);
struct bh_error *bh_ring_add_sample(struct bh_ring *ring, struct bh_node *node,
				    const struct bh_sample *sample);
// Waits for the disk.
void bh_ring_flush(const struct bh_ring *ring);
