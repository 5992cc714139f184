// Makes a redacted snapshot of a redacted snapshot.
#pragma once

#include "source/redacted/redacted.h"

// `description` is the node unit. Sets `*created` even on failure; the caller destroys it.
struct bh_error *bh_redacted_create(const struct bh_redacted_file *file, const json_t *description,
				    struct bh_redacted **created);
void bh_redacted_destroy(struct bh_redacted *redacted);
