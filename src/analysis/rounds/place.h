// Where in a process or a table the growth between two readings is.
#pragma once

#include "analysis/process/detail.h"

// `old` is NULL for a holder that is new. Both give NULL if nothing is seen to have grown.
// The innermost collection that has most of the growth, or else the entries that have multiplied.
const struct bh_holder_row *bh_grown_holder(const struct bh_detail *old,
					    const struct bh_detail *new);
const struct bh_mailbox_row *bh_grown_messages(const struct bh_detail *old,
					       const struct bh_detail *new);
