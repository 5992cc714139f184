// An erl_crash.dump as a source.
#pragma once

#include "source/crash_dump/file.h"
#include "source/kind.h"

// The caller keeps `fd`. The file is mapped, so SIGBUS is raised if it shrinks.
struct bh_error *bh_dumped_open(const struct bh_dump_file *file, const struct bh_options *options,
				struct bh_source **source);
