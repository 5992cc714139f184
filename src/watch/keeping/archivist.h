// Adds the ring's older segments to the history, well before the ring drops them.
//
// A child of ours does it, so sampling goes on meanwhile and the memory that it took goes back. If
// it fails, the next try comes with the next segment.
#pragma once

#include "watch/recording/ring.h"

#include <sys/types.h>

struct bh_archivist {
	// Set these and zero the rest.
	const struct bh_ring *ring;
	uint64_t most_bytes; // of the history
	void (*enter_child)(void);

	uint64_t segment; // that was open when it last looked for work
	pid_t child;
};

void bh_archivist_tend(struct bh_archivist *archivist, bool may_begin);
void bh_archivist_deinit(struct bh_archivist *archivist); // waits for the child
