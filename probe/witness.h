#pragma once

#include "protocol.h"

// Adds who is allocating: the thread, its C stack, and the process or port that it runs.
void witness(struct bh_sighting *sighting);
