#include "analysis/diff/pairs.h"

#define AMBIGUOUS UINT64_MAX

enum clue {
	BY_PID,
	BY_NAME,
	BY_LABEL,
	BY_ORIGIN,
	CLUES
};

char *bh_origin_text(const struct bh_verdict *verdict, const struct bh_process_row *row)
{
	bh_text text = {0};
	bh_put_function(&text, verdict->node, verdict->view.style, row->origin);
	if (row->duty && row->duty->has_sorts)
		bh_text_printf(&text, " (%s)", row->topic ? row->topic : row->duty->many);
	return bh_text_take(&text);
}

uint64_t bh_origin_text_key(struct bh_pairing *side, const struct bh_process_row *row)
{
	uint64_t *key = bh_map_at(&side->origins, row->group_key);
	if (!*key) {
		BH_AUTO_FREE char *text = bh_origin_text(side->verdict, row);
		*key = bh_text_key(text);
	}
	return *key;
}

// 0 if the process has no such thing.
static uint64_t key_of(struct bh_pairing *side, const struct bh_process_row *row, enum clue clue)
{
	struct bh_node *node = side->verdict->node;
	const char *name = clue == BY_NAME ? bh_atom_text(node, row->vitals.name).at : NULL;
	switch (clue) {
	case BY_PID:
		return bh_text_key(bh_show_pid(node, row->vitals.pid).text);
	case BY_NAME:
		return name ? bh_text_key(name) : 0;
	case BY_LABEL:
		return row->label ? bh_mix(bh_text_key(row->label), bh_origin_text_key(side, row))
				  : 0;
	default:
		return row->origin && !row->vitals.name && !row->label
			       ? bh_origin_text_key(side, row)
			       : 0;
	}
}

// Pairs the rows that are still single and are the only ones with their key, on both sides.
static void match_by(struct bh_pairing sides[BH_SIDES], enum clue clue)
{
	struct bh_map numbers[BH_SIDES] = {0};
	for (enum bh_side side = 0; side < BH_SIDES; side++) {
		for (size_t i = 0; i < sides[side].count; i++) {
			uint64_t key = sides[side].partners[i]
					       ? 0
					       : key_of(&sides[side], &sides[side].rows[i], clue);
			uint64_t *number = bh_map_at(&numbers[side], key);
			*number = *number ? AMBIGUOUS : i + 1;
		}
	}
	for (size_t i = 0; i < numbers[BH_NEW].capacity; i++) {
		const struct bh_map_entry *entry = &numbers[BH_NEW].entries[i];
		uint64_t old = entry->key ? bh_map_get(&numbers[BH_OLD], entry->key) : 0;
		if (!old || old == AMBIGUOUS || entry->value == AMBIGUOUS)
			continue;
		sides[BH_OLD].partners[old - 1] = &sides[BH_NEW].rows[entry->value - 1];
		sides[BH_NEW].partners[entry->value - 1] = &sides[BH_OLD].rows[old - 1];
	}
	for (enum bh_side side = 0; side < BH_SIDES; side++)
		bh_map_deinit(&numbers[side]);
}

void bh_pairings_init(struct bh_pairing sides[BH_SIDES], const struct bh_diff *diff)
{
	for (enum bh_side side = 0; side < BH_SIDES; side++) {
		struct bh_verdict *verdict = diff->sides[side];
		size_t count = verdict->reading.processes.rows.count;
		sides[side] = (struct bh_pairing){
			.verdict = verdict,
			.rows = verdict->reading.processes.rows.at,
			.count = count,
			.lists_all = bh_source_has(verdict->source, BH_HAS_EVERY_PROCESS),
			.partners = bh_alloc(count, sizeof(struct bh_process_row *))};
	}
	// A name also finds the process that a supervisor has started in place of another.
	bool is_same_run = diff->is_same_run == BH_YES;
	for (enum clue clue = is_same_run ? BY_PID : BY_NAME;
	     clue < (is_same_run ? BY_LABEL : CLUES); clue++)
		match_by(sides, clue);
}

void bh_pairings_deinit(struct bh_pairing sides[BH_SIDES])
{
	for (enum bh_side side = 0; side < BH_SIDES; side++) {
		free((void *)sides[side].partners);
		bh_map_deinit(&sides[side].origins);
	}
}
