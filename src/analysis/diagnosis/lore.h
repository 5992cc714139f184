// Amends a finding by what is known of the library that its subject belongs to.
#pragma once

#include "analysis/diagnosis/causes.h"

void bh_apply_lore(struct bh_case *found, const struct bh_cause *cause); // which may be NULL
// Whether the subject grows and is cut back as part of a library's normal work.
bool bh_library_bounds(const struct bh_case *found, const struct bh_cause *cause);
