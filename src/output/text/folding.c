#include "output/text/folding.h"

#include "base/units.h"
#include "trace/fields.h"
#include "trace/sites.h"

#define SHORTEST_INTERVAL_MS 2000
#define LONGEST_INTERVAL_MS 60000
#define NEWS_RATIO 4 // of a size to the largest so far, and of a quiet spell to the one before

static uint64_t size_of(const json_t *allocation)
{
	return bh_known(bh_traced_number(allocation, "size_bytes"));
}

static bool is_quiet(const struct bh_folded_site *fold, uint64_t time_ms)
{
	uint64_t gap_ms = bh_less(time_ms, fold->last_ms);
	return gap_ms >= SHORTEST_INTERVAL_MS && gap_ms / NEWS_RATIO >= fold->gap_ms;
}

struct bh_folded_site *bh_folds_add(struct bh_folds *folds, json_t *allocation)
{
	uint64_t time_ms = bh_known(bh_traced_number(allocation, "time_ms"));
	size_t count = folds->sites.count;
	struct bh_folded_site *fold =
		BH_INDEXED(folds->sites, &folds->index, bh_site_key(allocation),
			   (struct bh_folded_site){.number = count + 1,
						   .told_ms = time_ms,
						   .last_ms = time_ms,
						   .interval_ms = SHORTEST_INTERVAL_MS,
						   .told_bytes = size_of(allocation)});
	if (folds->sites.count > count)
		return NULL;
	// After a quiet spell, a repeat is news again.
	if (is_quiet(fold, time_ms))
		fold->interval_ms = 0;
	fold->gap_ms = bh_less(time_ms, fold->last_ms);
	fold->count++;
	fold->total_bytes += size_of(allocation);
	fold->last_ms = time_ms;
	if (!fold->largest || size_of(allocation) >= size_of(fold->largest)) {
		json_decref(fold->largest);
		fold->largest = json_incref(allocation);
	}
	return fold;
}

bool bh_fold_is_due(const struct bh_folded_site *fold, uint64_t time_ms)
{
	return fold->count &&
	       (bh_less(time_ms, fold->told_ms) >= fold->interval_ms || is_quiet(fold, time_ms) ||
		size_of(fold->largest) / NEWS_RATIO >= fold->told_bytes);
}

void bh_fold_note_told(struct bh_folded_site *fold, uint64_t time_ms)
{
	uint64_t largest_bytes = size_of(fold->largest);
	json_decref(fold->largest);
	*fold = (struct bh_folded_site){
		.number = fold->number,
		.told_ms = time_ms,
		.interval_ms = bh_min(bh_max(2 * fold->interval_ms, SHORTEST_INTERVAL_MS),
				      LONGEST_INTERVAL_MS),
		.last_ms = fold->last_ms,
		.gap_ms = fold->gap_ms,
		.told_bytes = bh_max(fold->told_bytes, largest_bytes)};
}

void bh_folds_deinit(struct bh_folds *folds)
{
	BH_EACH(fold, folds->sites)
		json_decref(fold->largest);
	free(folds->sites.at);
	bh_map_deinit(&folds->index);
	*folds = (struct bh_folds){0};
}
