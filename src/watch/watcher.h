// The flight recorder: samples a node into a folder, and saves what a trigger points at.
#pragma once

#include "watch/plan.h"

// The end of the node is no failure.
struct bh_error *bh_watch(const struct bh_watch_plan *plan);
