// The lists of a diff, other than its ledger.
#pragma once

#include "analysis/diff/diff.h"
#include "tables/tables.h"

extern const struct bh_change_list {
	const char *key, *title; // the last list has none
	size_t offset;
	const struct bh_row_kind *kind;
} bh_change_lists[];

static inline const bh_changes *bh_changes_in(const struct bh_diff *diff,
					      const struct bh_change_list *list)
{
	return (const void *)((const char *)diff + list->offset);
}
