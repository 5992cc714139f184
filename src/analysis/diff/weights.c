#include "analysis/diff/weights.h"

static void weigh_binaries(struct bh_weights *weights, const struct bh_diff *diff,
			   enum bh_side side, const struct bh_process_row *row)
{
	// A shared binary goes to one of its holders only where both sides know all of them.
	bool is_alone = !bh_source_has(bh_side_source(diff, BH_OLD), BH_HAS_NODE) ||
			!bh_source_has(bh_side_source(diff, BH_NEW), BH_HAS_NODE);
	const struct bh_binary_sum *sum = is_alone ? NULL : row->binaries;
	uint64_t *of = weights->of;
	// A dump knows no binary's other holders, and nothing of dead ones.
	bool is_known = !row->vitals.binary_bytes ||
			(bh_has_terms(&row->vitals) &&
			 bh_source_has(bh_side_source(diff, side), BH_HAS_WHOLE_FILE) &&
			 !(sum && sum->doubtful_bytes * 2 > sum->referred_bytes));
	if (!is_known) {
		of[BH_WEIGHT_QUEUED_BINARIES] = of[BH_WEIGHT_BINARIES] = of[BH_WEIGHT_PINNED] =
			of[BH_WEIGHT_DEAD] = BH_UNKNOWN;
		return;
	}
	of[BH_WEIGHT_QUEUED_BINARIES] =
		sum ? row->backlog_binary_bytes : row->sole_backlog_binary_bytes;
	of[BH_WEIGHT_PINNED] = sum && !bh_has_one_dump(diff) ? sum->pinned_bytes : 0;
	of[BH_WEIGHT_BINARIES] =
		sum ? bh_less(sum->live_bytes, of[BH_WEIGHT_PINNED]) : row->sole_binary_bytes;
	of[BH_WEIGHT_DEAD] = sum && !bh_has_one_dump(diff) ? sum->dead_bytes : 0;
}

struct bh_weights bh_weigh_process(const struct bh_diff *diff, enum bh_side side,
				   const struct bh_process_row *row)
{
	const struct bh_vitals *vitals = &row->vitals;
	const uint64_t *ties = vitals->ties.counts;
	bool has_terms = bh_has_terms(vitals);
	uint64_t listed =
		bh_sum(vitals->heap_bytes, bh_sum(vitals->queue_bytes, vitals->ties.bytes));
	struct bh_weights weights = {
		.of =
			{
				[BH_WEIGHT_HEAP] = vitals->heap_bytes,
				[BH_WEIGHT_QUEUE] = vitals->queue_bytes,
				[BH_WEIGHT_MESSAGES_ON_HEAP] =
					has_terms               ? bh_min(bh_less(row->backlog_bytes,
										 vitals->queue_bytes),
									 vitals->heap_bytes)
					: vitals->message_count ? BH_UNKNOWN
								: 0,
				[BH_WEIGHT_TIES] = vitals->ties.bytes,
				[BH_WEIGHT_OVERHEAD] =
					bh_sum(vitals->memory_bytes, listed) == BH_UNKNOWN
						? BH_UNKNOWN
						: bh_less(vitals->memory_bytes, listed),
				[BH_WEIGHT_LIVE] =
					bh_sum(row->live_bytes, bh_known(vitals->stack_bytes)),
				[BH_WEIGHT_MESSAGE_COUNT] = vitals->message_count,
				[BH_WEIGHT_TIE_COUNT] =
					bh_sum(bh_sum(ties[BH_LINK], ties[BH_MONITORING]),
					       bh_sum(ties[BH_MONITORED], ties[BH_ALIAS])),
			},
		.is_partial = vitals->gap == BH_GAP_PARTIAL,
		.lacks_terms = !has_terms};
	weigh_binaries(&weights, diff, side, row);
	weights.least_bytes =
		bh_least_bytes(vitals) + bh_known(weights.of[BH_WEIGHT_QUEUED_BINARIES]) +
		bh_known(weights.of[BH_WEIGHT_BINARIES]) + bh_known(weights.of[BH_WEIGHT_PINNED]) +
		bh_known(weights.of[BH_WEIGHT_DEAD]);
	return weights;
}

struct bh_weights bh_absent_weights(bool is_known)
{
	struct bh_weights weights = {.least_bytes = is_known ? 0 : BH_UNKNOWN};
	for (enum bh_weight field = 0; field < BH_WEIGHTS; field++)
		weights.of[field] = weights.least_bytes;
	return weights;
}

void bh_add_weights(struct bh_weights *sum, const struct bh_weights *more)
{
	for (enum bh_weight field = 0; field < BH_WEIGHTS; field++)
		sum->of[field] = bh_sum(sum->of[field], more->of[field]);
	sum->least_bytes = bh_sum(sum->least_bytes, more->least_bytes);
	sum->is_partial |= more->is_partial;
	sum->lacks_terms |= more->lacks_terms;
}

// A lower bound proves growth if it is the new figure and the larger, and nothing otherwise.
static bool are_comparable(const struct bh_weights *old, const struct bh_weights *new,
			   enum bh_weight field)
{
	bool is_listed = field != BH_WEIGHT_HEAP && field != BH_WEIGHT_LIVE;
	return old->of[field] != BH_UNKNOWN && new->of[field] != BH_UNKNOWN &&
	       !(is_listed && old->is_partial) &&
	       !(is_listed && new->is_partial &&new->of[field] < old->of[field]);
}

struct bh_common_weights bh_find_common_weights(const struct bh_weights weights[BH_SIDES])
{
	const struct bh_weights *old = &weights[BH_OLD];
	const struct bh_weights *new = &weights[BH_NEW];
	struct bh_common_weights common = {.is_whole = !new->is_partial,
					   .has_live = are_comparable(old, new, BH_WEIGHT_LIVE),
					   .lacks_terms = old->lacks_terms || new->lacks_terms};
	for (enum bh_side side = 0; side < BH_SIDES; side++) {
		uint64_t of[BH_WEIGHTS] = {0};
		for (enum bh_weight field = 0; field < BH_WEIGHTS; field++) {
			if (are_comparable(old, new, field))
				of[field] = weights[side].of[field];
			else if (field != BH_WEIGHT_LIVE)
				common.is_whole = false;
		}
		uint64_t *parts = common.parts[side];
		parts[BH_PART_HEAP] = bh_less(of[BH_WEIGHT_HEAP], of[BH_WEIGHT_MESSAGES_ON_HEAP]);
		parts[BH_PART_OVERHEAD] = of[BH_WEIGHT_OVERHEAD];
		parts[BH_PART_BACKLOG] = of[BH_WEIGHT_QUEUE] + of[BH_WEIGHT_MESSAGES_ON_HEAP] +
					 of[BH_WEIGHT_QUEUED_BINARIES];
		parts[BH_PART_TIES] = of[BH_WEIGHT_TIES];
		parts[BH_PART_BINARIES] = of[BH_WEIGHT_BINARIES];
		parts[BH_PART_PINNED] = of[BH_WEIGHT_PINNED];
		parts[BH_PART_DEAD] = of[BH_WEIGHT_DEAD];
		parts[BH_PART_DATA] = common.has_live ? of[BH_WEIGHT_LIVE] : parts[BH_PART_HEAP];
		parts[BH_PART_MESSAGE_COUNT] = of[BH_WEIGHT_MESSAGE_COUNT];
		parts[BH_PART_TIE_COUNT] = of[BH_WEIGHT_TIE_COUNT];
		for (enum bh_part part = 0; part < BH_PARTS_OF_SIZE; part++)
			common.bytes[side] += parts[part];
		if (!are_comparable(old, new, BH_WEIGHT_HEAP))
			common.bytes[side] = weights[side].of[BH_WEIGHT_HEAP] == BH_UNKNOWN
						     ? BH_UNKNOWN
						     : weights[side].least_bytes;
	}
	return common;
}
