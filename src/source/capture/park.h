// Parking a process that keeps collecting.
//
// A large heap is collected on a dirty CPU scheduler. While those are held, the process waits in
// their queue and everything else runs on. Only idle ones are held: one that is at work may have a
// lock, or be in a system call of a NIF. The one that is collecting our process would be given the
// next collection within microseconds, so it is followed to the end of this one, and the normal
// schedulers are stopped for the moment that it takes to fall asleep.
#pragma once

#include "source/capture/mirror.h"

// Waits for a collection that is under way, until `deadline_ns`. Opens the parking if it can.
void bh_park_begin(struct bh_mirror *mirror, uint64_t deadline_ns);
// Holds those that have become idle since.
void bh_park_extend(struct bh_capture *capture);
