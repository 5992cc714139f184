// An erl_crash.dump as a source.
#pragma once

#include "source/source.h"

// The caller keeps `fd`.
struct bh_error *bh_dumped_open(int fd, const struct bh_options *options,
				struct bh_source **source);
