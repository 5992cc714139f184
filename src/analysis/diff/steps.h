// The steps of a diff, one in each file.
#pragma once

#include "analysis/diff/processes.h"

enum bh_truth bh_is_same_run(const struct bh_diff *diff);
void bh_diff_ledger(struct bh_diff *diff);
void bh_diff_groups(struct bh_diff *diff, bh_group_pairs *groups); // releases them
void bh_diff_tables(struct bh_diff *diff);
void bh_diff_stores(struct bh_diff *diff);
