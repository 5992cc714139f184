// The two kinds of profile. docs/reference/export.md gives their measures and their frames.
#pragma once

#include "analysis/node/retention.h"
#include "output/pprof/profile.h"

void bh_profile_retention(struct bh_pprof *profile, const struct bh_retention *retention);
// `syntax` is "erlang" or "elixir"; with NULL, each module is written in its own. Appends to
// `warnings`.
struct bh_error *bh_profile_trace(struct bh_pprof *profile, const char *path, const char *syntax,
				  bh_strings *warnings);
