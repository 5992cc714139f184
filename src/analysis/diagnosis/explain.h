// Chooses the cause of a case and its grade, and gives its finding their words.
#pragma once

#include "analysis/diagnosis/causes.h"

// The cause that fits best, or NULL.
const struct bh_cause *bh_choose_cause(const struct bh_evidence *evidence, enum bh_fit *fit);
// `is_usual` is for what size alone makes no suspect of.
enum bh_grade bh_grade_of(const struct bh_evidence *evidence, enum bh_fit fit, bool is_usual);
bool bh_needs_look(const struct bh_evidence *evidence);
void bh_explain(struct bh_case *found);

// For a finding that says what grew, by two sources or by a recording. It gets the cause, the fix
// and the command that the later verdict gives its subject, once that is known to grow.
void bh_explain_growth(struct bh_verdict *verdict, struct bh_finding *finding);
