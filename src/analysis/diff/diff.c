#include "analysis/diff/diff.h"

#define DETAIL_ROWS 1000
#define DETAIL_DEPTH 16
#define DETAIL_SHARE 20 // of the threshold, so that a thousand details are kept at most
#define LEAST_SHARE 50  // of the threshold

struct bh_source *bh_side_source(const struct bh_diff *diff, enum bh_side side)
{
	return diff->sides[side]->source;
}

bool bh_has_one_dump(const struct bh_diff *diff)
{
	return bh_source_has(bh_side_source(diff, BH_OLD), BH_HAS_HEAPS) !=
	       bh_source_has(bh_side_source(diff, BH_NEW), BH_HAS_HEAPS);
}

bool bh_lists_all(const struct bh_diff *diff, enum bh_side side, enum bh_owner_kind kind)
{
	const struct bh_source *source = bh_side_source(diff, side);
	return !source->has_losses && !source->stores->is_unread[kind];
}

void bh_set_threshold(struct bh_diff *diff, uint64_t bytes)
{
	diff->threshold_bytes = bytes;
	diff->least_bytes = bh_max(BH_LEAST_GROWTH, bytes / LEAST_SHARE);
}

struct bh_error *bh_diff_check(struct bh_source *const sources[BH_SIDES])
{
	if (!sources[BH_OLD]->paste == !sources[BH_NEW]->paste)
		return NULL;
	return bh_error_hint(
		bh_error_create(
			BH_FAILED,
			"%s is pasted instrument output, whose ranges of block sizes can be "
			"compared only with another paste",
			sources[sources[BH_OLD]->paste ? BH_OLD : BH_NEW]->argument),
		"Give two pastes, or two of: a running node, a snapshot, a core, a crash dump.");
}

struct bh_error *bh_diff_read(struct bh_verdict *side, struct bh_source *source,
			      const struct bh_source *other, struct bh_style style)
{
	*side = (struct bh_verdict){source, {style}};
	if (source->paste)
		return NULL;
	return bh_verdict_init(
		side, source,
		&(struct bh_verdict_plan){{{{style, DETAIL_ROWS, DETAIL_DEPTH}}},
					  DETAIL_SHARE,
					  .only_processes = !bh_source_has(other, BH_HAS_NODE)});
}

#define LISTS(diff)                                                                                \
	{                                                                                          \
		&(diff)->groups, &(diff)->processes, &(diff)->tables, &(diff)->stores,             \
			&(diff)->paths, &(diff)->shapes, &(diff)->allocations                      \
	}

void bh_diff_init(struct bh_diff *diff, struct bh_verdict *old, struct bh_verdict *new)
{
	*diff = (struct bh_diff){
		{old, new}, BH_MAYBE, BH_UNKNOWN, .total = {.bytes = {BH_UNKNOWN, BH_UNKNOWN}}};
}

void bh_diff_deinit(struct bh_diff *diff)
{
	bh_changes *lists[] = LISTS(diff);
	for (size_t i = 0; i < BH_COUNT(lists); i++)
		bh_changes_deinit(lists[i]);
	bh_changes_deinit(&diff->ledger);
	bh_findings_deinit(&diff->findings);
}

void bh_diff_rank(struct bh_diff *diff)
{
	bh_changes *lists[] = LISTS(diff);
	for (size_t i = 0; i < BH_COUNT(lists); i++)
		bh_changes_rank(lists[i]);
	diff->problem_count = bh_findings_rank(&diff->findings);
}
