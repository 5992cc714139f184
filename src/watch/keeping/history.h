// What is worth keeping of samples that the ring will drop: the floor of each stretch of time, and
// enough of the worst incidents to tell of them again.
#pragma once

#include "watch/recording/recording.h"

// Replaces `lines` with at most that much.
void bh_write_history(bh_text *lines, struct bh_recording *recording, uint64_t most_bytes);
