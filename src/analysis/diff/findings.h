// What the findings of a diff share.
#pragma once

#include "analysis/diagnosis/growth/changes.h"
#include "analysis/diagnosis/rules.h"
#include "analysis/diff/insides.h"

// Adds a finding that says "SUBJECT grew by ...", if the growth is enough for one; else NULL.
// `bytes` is the size now. The result lasts until the next.
typedef struct bh_finding *bh_adder(struct bh_diff *diff, const struct bh_finding_kind *kind,
				    const char *subject, int64_t growth, uint64_t bytes);
bh_adder bh_add_growth;
bh_adder bh_add_swing; // for what comes and goes by itself: it needs the threshold, and is no
		       // problem
void bh_cite_counts(struct bh_finding *finding, const char *what, const uint64_t counts[BH_SIDES]);
void bh_cite_change(struct bh_finding *finding, const char *lead, const struct bh_change *change);
// The paths and shapes that make up the growth. Returns the path, or NULL.
const char *bh_cite_insides(struct bh_finding *finding, const struct bh_insides *insides);
void bh_cite_messages(struct bh_finding *finding, const struct bh_insides *insides);
