// The terms at which paths begin, by the names that holders have.
#pragma once

#include "analysis/path/hop.h"

// `root` is "state", "dictionary", a frame or the like, and lasts for the walk. A message that is
// still encoded has no term. False ends the walk.
typedef bool bh_root_visitor(void *context, const char *root, const struct bh_hop *hop);

// Of a process, or of a part of a store. The states come first, and the frames that hold them
// follow all the same.
void bh_each_named_root(struct bh_process *process, struct bh_style style, bh_root_visitor *visit,
			void *context);
