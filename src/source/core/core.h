// An ELF core of a VM as a source.
#pragma once

#include "source/kind.h"

// Takes the file, which must be seekable. Sets `*source` even on failure; the caller destroys it.
struct bh_error *bh_core_open(int fd, const struct bh_options *options, struct bh_source **source);
