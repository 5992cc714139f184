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
	return bh_source_has(source, BH_HAS_WHOLE_FILE) &&
	       !bh_source_stores(source)->is_unread[kind];
}

void bh_set_threshold(struct bh_diff *diff, uint64_t bytes)
{
	diff->threshold_bytes = bytes;
	diff->least_bytes = bh_max(BH_LEAST_GROWTH, bytes / LEAST_SHARE);
}

struct bh_error *bh_diff_read(struct bh_verdict *side, struct bh_source *source,
			      const struct bh_source *other, struct bh_style style,
			      uint64_t threshold_bytes)
{
	return bh_verdict_init(side, source,
			       &(struct bh_verdict_plan){
				       .reading = {.processes = {.view = {.style = style,
									  .limit = DETAIL_ROWS,
									  .depth = DETAIL_DEPTH}}},
				       .detail_share = DETAIL_SHARE,
				       .threshold_bytes = threshold_bytes,
				       .only_processes = !bh_source_has(other, BH_HAS_NODE)});
}

#define LISTS(diff)                                                                                \
	{                                                                                          \
		&(diff)->groups, &(diff)->processes, &(diff)->tables, &(diff)->stores,             \
			&(diff)->paths, &(diff)->shapes, &(diff)->allocations                      \
	}

void bh_diff_init(struct bh_diff *diff, struct bh_style style, const char *argument)
{
	*diff = (struct bh_diff){.style = style,
				 .argument = argument,
				 .is_same_run = BH_MAYBE,
				 .elapsed_ns = BH_UNKNOWN,
				 .total = {.bytes = {BH_UNKNOWN, BH_UNKNOWN}}};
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
	bh_change_settle(&diff->total);
	bh_findings_rank(&diff->findings);
}
