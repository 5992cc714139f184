// The keys of `diff`. docs/guides/diff.md lists them.
#pragma once

#include "analysis/diff/diff.h"
#include "output/json/json.h"

// `json` is that of the new side's source.
void bh_json_diff(struct bh_json *json, const struct bh_description *old,
		  const struct bh_diff *diff, size_t limit);
