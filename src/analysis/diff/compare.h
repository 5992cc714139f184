// Runs the steps of a diff.
#pragma once

#include "analysis/diff/diff.h"

// The sides are from bh_diff_read, or are whole verdicts of one style, and must outlast the diff.
// What could not be compared becomes a warning of the new side's source. Release the diff with
// bh_diff_deinit, also after an error.
struct bh_error *bh_compare_sides(struct bh_diff *diff, struct bh_verdict *old,
				  struct bh_verdict *new);
