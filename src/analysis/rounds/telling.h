// The finding for one thing that rose in every round.
#pragma once

#include "analysis/rounds/state.h"

// Whether the cause that the last reading gives the subject is about the leak. It is about what
// most of the subject is, so the leak has to be that.
bool bh_may_borrow_cause(const struct bh_rounds *rounds, const struct bh_track *track);
void bh_tell_of_leak(struct bh_rounds *rounds, const struct bh_track *track);
