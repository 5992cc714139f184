#pragma once

#include "source/kind.h"

// A snapshot as a source. Takes the descriptor, and sets `*source` even on failure.
struct bh_error *bh_stored_open(int fd, const struct bh_options *options,
				struct bh_source **source);
