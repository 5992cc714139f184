// Pasted `instrument` output as a source. It has a paste and no node.
#pragma once

#include "paste/paste.h"
#include "source/source.h"

// Leaves `*source` alone if the text is not about `instrument`.
struct bh_error *bh_pasted_open(struct bh_bytes text, const struct bh_options *options,
				struct bh_source **source);
