// Why the node is as large as it is: ranked findings. docs/reference/findings.md gives the rules.
#pragma once

#include "analysis/diagnosis/verdict.h"

// These read the node and apply every rule. `series` may be NULL. Release the verdict with
// bh_verdict_deinit, also after an error.
struct bh_error *bh_judge_as_planned(struct bh_verdict *verdict, struct bh_source *source,
				     const struct bh_verdict_plan *plan,
				     const struct bh_series *series);
struct bh_error *bh_judge_source(struct bh_verdict *verdict, struct bh_source *source,
				 struct bh_style style, const struct bh_series *series);
struct bh_verdict_plan bh_usual_plan(struct bh_style style);
// Opens the cases of a verdict that has only been read, unless it has them already.
void bh_open_cases(struct bh_verdict *verdict);
