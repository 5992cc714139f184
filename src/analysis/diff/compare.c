#include "analysis/diff/compare.h"

#include "analysis/diagnosis/explain.h"
#include "analysis/diagnosis/judge.h"
#include "analysis/diff/steps.h"

static uint64_t find_elapsed(const struct bh_diff *diff)
{
	uint64_t old = bh_source_facts(bh_side_source(diff, BH_OLD))->taken_at;
	uint64_t new = bh_source_facts(bh_side_source(diff, BH_NEW))->taken_at;
	if (old == BH_UNKNOWN || new == BH_UNKNOWN)
		return BH_UNKNOWN;
	if (new < old)
		bh_source_warn(bh_side_source(diff, BH_NEW),
			       "%s is older than %s, so what is shown to grow has shrunk since; "
			       "the older source goes first",
			       bh_source_argument(bh_side_source(diff, BH_NEW)),
			       bh_source_argument(bh_side_source(diff, BH_OLD)));
	return new < old || (new - old) >> 32 ? BH_UNKNOWN : (new - old) * BH_SECOND;
}

static struct bh_error *compare_nodes(struct bh_diff *diff)
{
	bh_group_pairs groups = {0};
	bool has_stores =
		diff->sides[BH_OLD]->reading.stores && diff->sides[BH_NEW]->reading.stores;
	diff->is_same_run = bh_is_same_run(diff);
	diff->elapsed_ns = find_elapsed(diff);
	bh_set_threshold(diff, diff->sides[BH_NEW]->threshold_bytes);
	bh_diff_processes(diff, &groups);
	if (!groups.count && !has_stores)
		return bh_error_hint(
			bh_error_create(BH_FAILED, "%s and %s have no process in common",
					bh_source_argument(bh_side_source(diff, BH_OLD)),
					bh_source_argument(bh_side_source(diff, BH_NEW))),
			"A snapshot of one process is compared with the same process, or with one "
			"of the same name or label.");
	bh_diff_groups(diff, &groups);
	if (has_stores) {
		bh_diff_ledger(diff);
		bh_diff_tables(diff);
		bh_diff_stores(diff);
	}
	return NULL;
}

struct bh_error *bh_compare_sides(struct bh_diff *diff, struct bh_verdict *old,
				  struct bh_verdict *new)
{
	bh_diff_init(diff, new->view.style, bh_source_argument(new->source));
	diff->sides[BH_OLD] = old;
	diff->sides[BH_NEW] = new;
	BH_TRY(compare_nodes(diff));
	diff->is_whole = bh_source_is_complete(old->source) && bh_source_is_complete(new->source) &&
			 !bh_has_one_dump(diff);
	// The rules claim the new side's bytes as they go, so they come last.
	if (diff->findings.count &&
	    (new->reading.stores || !bh_source_has(new->source, BH_HAS_NODE)))
		bh_open_cases(new);
	BH_EACH(finding, diff->findings)
		bh_explain_growth(new, finding);
	bh_diff_rank(diff);
	return NULL;
}
