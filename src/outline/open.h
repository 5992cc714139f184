// Makes an outline of a redacted snapshot.
#pragma once

#include "outline/outline.h"

// `description` is the node unit. Sets `*created` even on failure; the caller destroys it.
struct bh_error *bh_outline_create(const struct bh_outline_file *file, const json_t *description,
				   struct bh_outline **created);
void bh_outline_destroy(struct bh_outline *outline);
