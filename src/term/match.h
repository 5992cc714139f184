// Holds terms against what a user typed.
#pragma once

#include "term/pattern.h"

// The work follows the size of the pattern, except that a map's keys are tried in turn.
bool bh_matches_pattern(struct bh_process *process, const struct bh_pattern *pattern, bh_term term);
bool bh_matches_atom_text(const struct bh_pattern *atom, struct bh_bytes text);
// Whether the list begins with the characters of `text`, which is UTF-8. `*list` moves past them.
bool bh_list_begins(struct bh_process *process, bh_term *list, struct bh_bytes text);

bool bh_pattern_is_one_term(const struct bh_pattern *pattern); // no two terms can match it
bool bh_pattern_has_data(const struct bh_pattern *pattern);    // of what redaction removes
