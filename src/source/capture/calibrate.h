#pragma once

#include "erts/learn.h"
#include "source/capture/capture.h"

// Starts a second VM from the target's own executable, as the target's user, and learns the layout
// from that. The target is only asked whether the result fits it too. `capture` needs no profile.
struct bh_error *bh_calibrate(struct bh_capture *capture, struct bh_calibration *calibration);
// Stores a profile where later runs on the same executable find it. The caller frees the path.
struct bh_error *bh_calibration_save(struct bh_capture *capture, const struct bh_profile *profile,
				     char **path);
