#include "analysis/diff/steps.h"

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
	return !bh_side_source(diff, BH_OLD)->crash != !bh_side_source(diff, BH_NEW)->crash;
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
	// A shared binary goes to one of its holders only where all of them are known.
	return bh_verdict_init(
		side, source,
		&(struct bh_verdict_plan){{{{style, DETAIL_ROWS, DETAIL_DEPTH}}},
					  DETAIL_SHARE,
					  .only_processes = other->facts.is_one_process});
}

static uint64_t find_elapsed(const struct bh_diff *diff)
{
	uint64_t old = bh_side_source(diff, BH_OLD)->facts.taken_at;
	uint64_t new = bh_side_source(diff, BH_NEW)->facts.taken_at;
	if (old == BH_UNKNOWN || new == BH_UNKNOWN)
		return BH_UNKNOWN;
	if (new < old)
		bh_source_warn(bh_side_source(diff, BH_NEW),
			       bh_format("%s is older than %s, so what is shown to "
					 "grow has shrunk since; the older source goes first",
					 bh_side_source(diff, BH_NEW)->argument,
					 bh_side_source(diff, BH_OLD)->argument));
	return new < old || (new - old) >> 32 ? BH_UNKNOWN : (new - old) * BH_SECOND;
}

static struct bh_error *compare_nodes(struct bh_diff *diff)
{
	bh_kins kins = {0};
	bool has_stores =
		diff->sides[BH_OLD]->inventory.stores && diff->sides[BH_NEW]->inventory.stores;
	diff->is_same_run = bh_is_same_run(diff);
	diff->elapsed_ns = find_elapsed(diff);
	bh_set_threshold(diff, diff->sides[BH_NEW]->threshold_bytes);
	bh_match_processes(diff, &kins);
	if (!kins.count && !has_stores)
		return bh_error_hint(
			bh_error_create(BH_FAILED, "%s and %s have no process in common",
					bh_side_source(diff, BH_OLD)->argument,
					bh_side_source(diff, BH_NEW)->argument),
			"A snapshot of one process is compared with the same process, or with one "
			"of the same name or label.");
	bh_diff_groups(diff, &kins);
	if (has_stores) {
		bh_diff_ledger(diff);
		bh_diff_tables(diff);
		bh_diff_stores(diff);
	}
	return NULL;
}

#define LISTS(diff)                                                                                \
	{                                                                                          \
		&(diff)->groups, &(diff)->processes, &(diff)->tables, &(diff)->stores,             \
			&(diff)->paths, &(diff)->shapes, &(diff)->allocations                      \
	}

struct bh_error *bh_diff_init(struct bh_diff *diff, struct bh_verdict *old, struct bh_verdict *new)
{
	*diff = (struct bh_diff){
		{old, new}, BH_MAYBE, BH_UNKNOWN, .total = {.bytes = {BH_UNKNOWN, BH_UNKNOWN}}};
	BH_TRY(bh_diff_check((struct bh_source *[]){old->source, new->source}));
	if (new->source->paste)
		bh_diff_pastes(diff);
	else
		BH_TRY(compare_nodes(diff));
	diff->is_whole = bh_source_is_complete(old->source) && bh_source_is_complete(new->source) &&
			 !bh_has_one_dump(diff);
	bh_change_settle(&diff->total);
	bh_changes *lists[] = LISTS(diff);
	for (size_t i = 0; i < BH_COUNT(lists); i++)
		bh_changes_rank(lists[i]);
	diff->problem_count = bh_findings_rank(&diff->findings);
	return NULL;
}

void bh_diff_deinit(struct bh_diff *diff)
{
	bh_changes *lists[] = LISTS(diff);
	for (size_t i = 0; i < BH_COUNT(lists); i++)
		bh_changes_deinit(lists[i]);
	bh_changes_deinit(&diff->ledger);
	bh_findings_deinit(&diff->findings);
}
