// Whether two sources are of one run of a node, and so whether a pid means the same in both. Names
// and OS pids cannot tell: in a container each run has the same.
#include "analysis/diff/steps.h"

// A table's id is a reference, and a VM counts those from a number that it makes of the time at
// which it started. Some tables of OTP's own last as long as the node does.
static enum bh_truth share_a_table(const struct bh_diff *diff)
{
	struct bh_map ids = {0};
	bool has_ids[BH_SIDES] = {false};
	bool is_shared = false;
	for (enum bh_side side = 0; side < BH_SIDES; side++) {
		BH_EACH(table, diff->sides[side]->reading.tables) {
			if (!bh_starts_with(table->ets.id, "#Ref<") ||
			    !strcmp(table->ets.id, "#Ref<0.0.0.0>")) // it could not be read
				continue;
			has_ids[side] = true;
			if (side == BH_OLD)
				*bh_map_at(&ids, bh_text_key(table->ets.id)) = true;
			else
				is_shared |= bh_map_get(&ids, bh_text_key(table->ets.id)) != 0;
		}
	}
	bh_map_deinit(&ids);
	return is_shared ? BH_YES : has_ids[BH_OLD] && has_ids[BH_NEW] ? BH_NO : BH_MAYBE;
}

// The kernel chooses the place of the literal area afresh for each run.
static enum bh_truth share_addresses(const struct bh_source *old, const struct bh_source *new)
{
	if (!bh_source_has(old, BH_HAS_ADDRESSES) || !bh_source_has(new, BH_HAS_ADDRESSES))
		return BH_MAYBE;
	if (bh_source_node(old)->literals.start != bh_source_node(new)->literals.start)
		return BH_NO;
	return bh_source_facts(old)->os_pid == bh_source_facts(new)->os_pid ? BH_YES : BH_MAYBE;
}

enum bh_truth bh_is_same_run(const struct bh_diff *diff)
{
	const struct bh_source *old = bh_side_source(diff, BH_OLD);
	const struct bh_source *new = bh_side_source(diff, BH_NEW);
	if (bh_source_node(old)->release != bh_source_node(new)->release)
		return BH_NO;
	enum bh_truth by_tables = share_a_table(diff);
	return by_tables == BH_MAYBE ? share_addresses(old, new) : by_tables;
}
