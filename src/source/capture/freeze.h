// One picture of the whole node, taken with every thread stopped.
#pragma once

#include "source/capture/capture.h"
#include "source/capture/image.h"

// Sets the capture's image, and makes it the memory that everything is read from.
struct bh_error *bh_capture_freeze(struct bh_capture *capture);

// Says how long copying `bytes` will stop the node, and returns the time after which to give up.
uint64_t bh_freeze_announce(struct bh_capture *capture, uint64_t bytes);
