// A snapshot without the data. docs/guides/redact.md says what remains in it.
#pragma once

#include "source/live/save.h"

// Writes the node, or with `only` that process and all that it refers to. The source must have been
// used for nothing else, since this opens and measures its stores. Its data goes to no file on the
// way, if it was opened with `keeps_off_disk`.
struct bh_error *bh_redact(struct bh_source *source, const struct bh_listing *only,
			   const char *path, struct bh_saved *saved);
