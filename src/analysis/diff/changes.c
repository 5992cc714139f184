#include "analysis/diff/changes.h"

struct bh_change *bh_compare(struct bh_comparison *comparison, enum bh_side side, uint64_t key,
			     const char *name, uint64_t bytes, uint64_t count)
{
	struct bh_change *change = BH_INDEXED(comparison->rows, &comparison->index, key,
					      (struct bh_change){.key = key});
	if (!change->is_seen[side]) {
		free(change->name);
		change->name = bh_format("%s", name);
	}
	change->is_seen[side] = true;
	change->bytes[side] = bh_sum(change->bytes[side], bytes);
	change->counts[side] = bh_sum(change->counts[side], count);
	return change;
}

void bh_change_settle(struct bh_change *change)
{
	const uint64_t *bytes = change->bytes;
	bool is_known = bytes[BH_OLD] != BH_UNKNOWN && bytes[BH_NEW] != BH_UNKNOWN;
	change->growth_bytes = is_known ? (int64_t)(bytes[BH_NEW] - bytes[BH_OLD]) : BH_NO_CHANGE;
	change->weight = is_known ? bh_magnitude(change->growth_bytes)
				  : bh_max(bh_known(bytes[BH_OLD]), bh_known(bytes[BH_NEW]));
	change->presence = change->is_seen[BH_OLD] && change->is_seen[BH_NEW] ? "both"
			   : !is_known                                        ? NULL
			   : change->is_seen[BH_NEW]                          ? "new"
									      : "gone";
}

void bh_comparison_close(struct bh_comparison *comparison, const bool lists_all[BH_SIDES])
{
	BH_EACH(change, comparison->rows) {
		for (enum bh_side side = 0; side < BH_SIDES; side++) {
			if (!change->is_seen[side] && !lists_all[side])
				change->bytes[side] = change->counts[side] = BH_UNKNOWN;
		}
		bh_change_settle(change);
	}
	bh_map_deinit(&comparison->index);
}

static void change_deinit(struct bh_change *change)
{
	free(change->name);
	free(change->owner);
	free(change->table);
}

static int compare_changes(const void *a, const void *b)
{
	const struct bh_change *left = a;
	const struct bh_change *right = b;
	int order = (left->growth_bytes == BH_NO_CHANGE) - (right->growth_bytes == BH_NO_CHANGE);
	order = order ? order : bh_order(right->weight, left->weight);
	order = order ? order
		      : strcmp(left->name ? left->name : "", right->name ? right->name : "");
	return order ? order : strcmp(left->pids[BH_NEW].text, right->pids[BH_NEW].text);
}

void bh_changes_rank(bh_changes *changes)
{
	size_t kept = 0;
	BH_EACH(change, *changes) {
		if (change->weight >= BH_LEAST_CHANGE)
			changes->at[kept++] = *change;
		else
			change_deinit(change);
	}
	changes->count = kept;
	BH_SORT(*changes, compare_changes);
}

void bh_changes_take(bh_changes *changes, bh_changes *more)
{
	BH_EACH(change, *more)
		BH_PUSH(*changes, *change);
	free(more->at);
	*more = (bh_changes){0};
}

void bh_changes_deinit(bh_changes *changes)
{
	BH_EACH(change, *changes)
		change_deinit(change);
	free(changes->at);
	*changes = (bh_changes){0};
}
