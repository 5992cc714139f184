// What the two rules for `duplicates` share, and the one for data that is in many small terms.
#pragma once

#include "analysis/diagnosis/rules.h"

struct bh_case *bh_open_copies(struct bh_verdict *verdict, const struct bh_suspects *suspects,
			       uint64_t bytes_per_copy, char *predicate);
void bh_claim_copy(struct bh_case *found, struct bh_process_row *row, uint64_t bytes);
// Compares three members of the group term by term, and reports it if they are mostly equal.
void bh_compare_members(struct bh_verdict *verdict, const struct bh_group_row *group);
