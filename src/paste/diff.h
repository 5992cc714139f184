// What grew between two pastes.
#pragma once

#include "analysis/diff/diff.h"
#include "paste/paste.h"

// What could not be compared becomes a warning of the new one. Release it with bh_diff_deinit.
void bh_compare_pastes(struct bh_diff *diff, const struct bh_paste *old, struct bh_paste *new,
		       struct bh_style style);
