// The attributes of a Mnesia table, which name the elements of its rows.
#pragma once

#include "source/source.h"

// Appends nothing for any other table. The stores must be open, and without their blocks.
void bh_find_mnesia_attributes(struct bh_source *source, const struct bh_ets *table,
			       struct bh_style style, bh_strings *attributes);
