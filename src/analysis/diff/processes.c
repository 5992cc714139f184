// Which process of one side is which of the other, and how each part of them changed.
#include "analysis/diff/steps.h"

#define AMBIGUOUS UINT64_MAX

enum clue {
	BY_PID,
	BY_NAME,
	BY_LABEL,
	BY_ORIGIN,
	CLUES
};

enum field {
	HEAP,
	QUEUE,
	MESSAGES_ON_HEAP,
	QUEUED_BINARIES,
	TIES,
	OVERHEAD,
	LIVE,
	BINARIES,
	PINNED,
	DEAD,
	MESSAGE_COUNT,
	TIE_COUNT,
	FIELDS
};

// Of one process, or the sum of several. Each may be BH_UNKNOWN.
struct weights {
	uint64_t of[FIELDS];
	uint64_t least_bytes; // all that is known
	bool is_partial;      // the lists are lower bounds
	bool lacks_terms;
};

struct matching {
	struct bh_diff *diff;
	struct bh_side_matching {
		struct bh_verdict *verdict;
		struct bh_process_row *rows;
		size_t count;
		bool lists_all;
		struct bh_process_row **partners; // for each row
		struct bh_map origins;            // bh_origin_key to the key of its text
	} sides[BH_SIDES];
	bh_kins *kins;
	struct bh_map kin_index;
	// For each kin, its members that have no partner.
	BH_VEC(struct strays {
		struct weights weights[BH_SIDES];
		struct bh_leader leaders[BH_PARTS_OF_ALL];
	}) strays;
};

static char *origin_text(const struct bh_verdict *verdict, const struct bh_process_row *row)
{
	bh_text text = {0};
	bh_put_function(&text, verdict->source->node, verdict->view.style, row->origin);
	return bh_text_take(&text);
}

static uint64_t origin_key(struct bh_side_matching *side, const struct bh_process_row *row)
{
	uint64_t *key = bh_map_at(&side->origins, bh_origin_key(row->origin));
	if (!*key) {
		BH_AUTO_FREE char *text = origin_text(side->verdict, row);
		*key = bh_text_key(text);
	}
	return *key;
}

// 0 if the process has no such thing.
static uint64_t key_of(struct bh_side_matching *side, const struct bh_process_row *row,
		       enum clue clue)
{
	struct bh_node *node = side->verdict->source->node;
	const char *name = clue == BY_NAME ? bh_atom_text(node, row->vitals.name).at : NULL;
	switch (clue) {
	case BY_PID:
		return bh_text_key(bh_show_pid(node, row->vitals.pid).text);
	case BY_NAME:
		return name ? bh_text_key(name) : 0;
	case BY_LABEL:
		return row->label ? bh_mix(bh_text_key(row->label), origin_key(side, row)) : 0;
	default:
		return row->origin && !row->vitals.name && !row->label ? origin_key(side, row) : 0;
	}
}

// Pairs the rows that are still single and are the only ones with their key, on both sides.
static void match_by(struct matching *matching, enum clue clue)
{
	struct bh_map numbers[BH_SIDES] = {0};
	struct bh_side_matching *sides = matching->sides;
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

static void weigh_binaries(struct weights *weights, const struct bh_diff *diff, enum bh_side side,
			   const struct bh_process_row *row)
{
	const struct bh_binary_sum *sum = row->binaries;
	uint64_t *of = weights->of;
	// A dump knows no binary's other holders, and nothing of dead ones.
	bool is_known = !row->vitals.binary_bytes ||
			(bh_has_terms(&row->vitals) && !bh_side_source(diff, side)->has_losses &&
			 !(sum && sum->doubtful_bytes * 2 > sum->referred_bytes));
	if (!is_known) {
		of[QUEUED_BINARIES] = of[BINARIES] = of[PINNED] = of[DEAD] = BH_UNKNOWN;
		return;
	}
	of[QUEUED_BINARIES] = row->backlog_binary_bytes;
	of[PINNED] = sum && !bh_has_one_dump(diff) ? sum->pinned_bytes : 0;
	of[BINARIES] = sum ? bh_less(sum->live_bytes, of[PINNED]) : row->own_binary_bytes;
	of[DEAD] = sum && !bh_has_one_dump(diff) ? sum->dead_bytes : 0;
}

static struct weights weigh(const struct bh_diff *diff, enum bh_side side,
			    const struct bh_process_row *row)
{
	const struct bh_vitals *vitals = &row->vitals;
	const uint64_t *ties = vitals->ties.counts;
	bool has_terms = bh_has_terms(vitals) && !vitals->is_skimmed;
	uint64_t listed =
		bh_sum(vitals->heap_bytes, bh_sum(vitals->queue_bytes, vitals->ties.bytes));
	struct weights weights = {
		{
			[HEAP] = vitals->heap_bytes,
			[QUEUE] = vitals->queue_bytes,
			[MESSAGES_ON_HEAP] =
				has_terms ? bh_min(bh_less(row->backlog_bytes, vitals->queue_bytes),
						   vitals->heap_bytes)
				: vitals->message_count ? BH_UNKNOWN
							: 0,
			[TIES] = vitals->ties.bytes,
			[OVERHEAD] = bh_sum(vitals->memory_bytes, listed) == BH_UNKNOWN
					     ? BH_UNKNOWN
					     : bh_less(vitals->memory_bytes, listed),
			[LIVE] = bh_sum(row->live_bytes, bh_known(vitals->stack_bytes)),
			[MESSAGE_COUNT] = vitals->message_count,
			[TIE_COUNT] = bh_sum(bh_sum(ties[BH_LINK], ties[BH_MONITORING]),
					     bh_sum(ties[BH_MONITORED], ties[BH_ALIAS])),
		},
		.is_partial = vitals->gap == BH_GAP_PARTIAL,
		.lacks_terms = !has_terms};
	weigh_binaries(&weights, diff, side, row);
	weights.least_bytes = bh_least_bytes(vitals) + bh_known(weights.of[QUEUED_BINARIES]) +
			      bh_known(weights.of[BINARIES]) + bh_known(weights.of[PINNED]) +
			      bh_known(weights.of[DEAD]);
	return weights;
}

static struct weights absent(bool is_known)
{
	struct weights weights = {.least_bytes = is_known ? 0 : BH_UNKNOWN};
	for (enum field field = 0; field < FIELDS; field++)
		weights.of[field] = weights.least_bytes;
	return weights;
}

static void add_weights(struct weights *sum, const struct weights *more)
{
	for (enum field field = 0; field < FIELDS; field++)
		sum->of[field] = bh_sum(sum->of[field], more->of[field]);
	sum->least_bytes = bh_sum(sum->least_bytes, more->least_bytes);
	sum->is_partial |= more->is_partial;
	sum->lacks_terms |= more->lacks_terms;
}

// What two weights have in common.
struct common {
	uint64_t parts[BH_SIDES][BH_PARTS_OF_ALL];
	uint64_t bytes[BH_SIDES];
	bool is_whole, has_live, lacks_terms;
};

// A lower bound proves growth if it is the new figure and the larger, and nothing otherwise.
static bool are_comparable(const struct weights *old, const struct weights *new, enum field field)
{
	bool is_listed = field != HEAP && field != LIVE;
	return old->of[field] != BH_UNKNOWN && new->of[field] != BH_UNKNOWN &&
	       !(is_listed && old->is_partial) &&
	       !(is_listed && new->is_partial &&new->of[field] < old->of[field]);
}

static struct common find_common(const struct weights weights[BH_SIDES])
{
	const struct weights *old = &weights[BH_OLD];
	const struct weights *new = &weights[BH_NEW];
	struct common common = {.is_whole = !new->is_partial,
				.has_live = are_comparable(old, new, LIVE),
				.lacks_terms = old->lacks_terms || new->lacks_terms};
	for (enum bh_side side = 0; side < BH_SIDES; side++) {
		uint64_t of[FIELDS] = {0};
		for (enum field field = 0; field < FIELDS; field++) {
			if (are_comparable(old, new, field))
				of[field] = weights[side].of[field];
			else if (field != LIVE)
				common.is_whole = false;
		}
		uint64_t *parts = common.parts[side];
		parts[BH_PART_HEAP] = bh_less(of[HEAP], of[MESSAGES_ON_HEAP]);
		parts[BH_PART_OVERHEAD] = of[OVERHEAD];
		parts[BH_PART_BACKLOG] = of[QUEUE] + of[MESSAGES_ON_HEAP] + of[QUEUED_BINARIES];
		parts[BH_PART_TIES] = of[TIES];
		parts[BH_PART_BINARIES] = of[BINARIES];
		parts[BH_PART_PINNED] = of[PINNED];
		parts[BH_PART_DEAD] = of[DEAD];
		parts[BH_PART_DATA] = common.has_live ? of[LIVE] : parts[BH_PART_HEAP];
		parts[BH_PART_MESSAGE_COUNT] = of[MESSAGE_COUNT];
		parts[BH_PART_TIE_COUNT] = of[TIE_COUNT];
		for (enum bh_part part = 0; part < BH_PARTS_OF_SIZE; part++)
			common.bytes[side] += parts[part];
		if (!are_comparable(old, new, HEAP))
			common.bytes[side] = weights[side].of[HEAP] == BH_UNKNOWN
						     ? BH_UNKNOWN
						     : weights[side].least_bytes;
	}
	return common;
}

static void promote(struct bh_leader *leader, struct bh_process_row *row, uint64_t growth)
{
	if (!leader->row || growth > leader->growth)
		*leader = (struct bh_leader){row, growth};
}

static uint64_t gain_of(const struct common *common, enum bh_part part)
{
	return bh_less(common->parts[BH_NEW][part], common->parts[BH_OLD][part]);
}

static void add_common(struct bh_kin *kin, const struct common *common)
{
	for (enum bh_side side = 0; side < BH_SIDES; side++) {
		kin->change.bytes[side] = bh_sum(kin->change.bytes[side], common->bytes[side]);
		for (enum bh_part part = 0; part < BH_PARTS_OF_ALL; part++)
			kin->parts[side][part] += common->parts[side][part];
	}
	if (!common->is_whole)
		kin->change.certainty = "inferred";
	// A few small heaps that could not be read do not put a whole group in doubt.
	if (bh_max(common->bytes[BH_OLD], common->bytes[BH_NEW]) < BH_LEAST_GROWTH)
		return;
	kin->has_unread_data |= !common->has_live;
	kin->has_unread_terms |= common->lacks_terms;
}

static void list_process(struct matching *matching, struct bh_process_row *const rows[BH_SIDES],
			 const struct common *common)
{
	struct bh_change change = {.certainty = common->is_whole ? "measured" : "inferred"};
	for (enum bh_side side = 0; side < BH_SIDES; side++) {
		change.is_seen[side] = rows[side];
		change.bytes[side] = common->bytes[side];
		change.counts[side] = rows[side]                         ? rows[side]->message_count
				      : change.bytes[side] == BH_UNKNOWN ? BH_UNKNOWN
									 : 0;
	}
	bh_change_settle(&change);
	bool is_unknown = change.growth_bytes == BH_NO_CHANGE;
	if (change.weight < (is_unknown ? matching->diff->least_bytes : BH_LEAST_CHANGE))
		return;
	for (enum bh_side side = 0; side < BH_SIDES; side++) {
		const struct bh_verdict *verdict = matching->sides[side].verdict;
		struct bh_node *node = verdict->source->node;
		if (!rows[side])
			continue;
		change.pids[side] = bh_show_pid(node, rows[side]->vitals.pid);
		free(change.name);
		free(change.owner);
		change.owner = origin_text(verdict, rows[side]);
		const char *name =
			rows[side]->vitals.name
				? bh_plain_atom(node, verdict->view.style, rows[side]->vitals.name)
					  .at
				: rows[side]->label;
		change.name = name ? bh_format("%s", name) : NULL;
	}
	BH_PUSH(matching->diff->processes, change);
}

// A process that could not be read may seem to have begun elsewhere, and one that was spawned with
// a fun moves on from it. So a pair is in one group: that of the side which shows more.
static size_t find_kin(struct matching *matching, struct bh_process_row *const rows[BH_SIDES])
{
	enum bh_side side =
		rows[BH_OLD] && (!rows[BH_NEW] || rows[BH_NEW]->vitals.gap > BH_GAP_PARTIAL)
			? BH_OLD
			: BH_NEW;
	struct bh_side_matching *of = &matching->sides[side];
	struct bh_kin *kin = BH_INDEXED(
		*matching->kins, &matching->kin_index, origin_key(of, rows[side]),
		(struct bh_kin){{origin_text(of->verdict, rows[side]), .certainty = "measured"}});
	if (matching->strays.count < matching->kins->count)
		BH_PUSH(matching->strays, (struct strays){0});
	for (enum bh_side each = 0; each < BH_SIDES; each++) {
		if (rows[each])
			BH_PUSH(kin->members[each], rows[each]);
	}
	return (size_t)(kin - matching->kins->at);
}

static void add_pair(struct matching *matching, struct bh_process_row *const rows[BH_SIDES])
{
	struct common common =
		find_common((struct weights[]){weigh(matching->diff, BH_OLD, rows[BH_OLD]),
					       weigh(matching->diff, BH_NEW, rows[BH_NEW])});
	size_t index = find_kin(matching, rows);
	struct bh_kin *kin = &matching->kins->at[index];
	add_common(kin, &common);
	for (enum bh_part part = 0; part < BH_PARTS_OF_ALL; part++)
		promote(&kin->leaders[part], rows[BH_NEW], gain_of(&common, part));
	list_process(matching, rows, &common);
}

// In one run a process that the other side lacks is new or gone. Across runs that is sure only of
// one with a name; the others count in their groups.
static void add_stray(struct matching *matching, enum bh_side side, struct bh_process_row *row)
{
	struct bh_process_row *rows[BH_SIDES] = {NULL};
	struct weights weights[BH_SIDES];
	rows[side] = row;
	weights[side] = weigh(matching->diff, side, row);
	size_t index = find_kin(matching, rows);
	struct strays *strays = &matching->strays.at[index];
	add_weights(&strays->weights[side], &weights[side]);
	weights[!side] = absent(true);
	struct common common = find_common(weights);
	for (enum bh_part part = 0; side == BH_NEW && part < BH_PARTS_OF_ALL; part++)
		promote(&strays->leaders[part], row, gain_of(&common, part));
	if (!matching->sides[!side].lists_all ||
	    (matching->diff->is_same_run != BH_YES && !row->vitals.name))
		common.bytes[!side] = BH_UNKNOWN;
	list_process(matching, rows, &common);
}

static void close_kin(struct matching *matching, struct bh_kin *kin, struct strays *strays)
{
	for (enum bh_side side = 0; side < BH_SIDES; side++) {
		bool lacks_some =
			!matching->sides[side].lists_all && strays->weights[!side].least_bytes;
		if (lacks_some)
			strays->weights[side] = absent(false);
		kin->change.is_seen[side] = kin->members[side].count;
		kin->change.counts[side] = lacks_some ? BH_UNKNOWN : kin->members[side].count;
	}
	struct common common = find_common(strays->weights);
	add_common(kin, &common);
	for (enum bh_part part = 0; part < BH_PARTS_OF_ALL; part++) {
		if (strays->leaders[part].row)
			promote(&kin->leaders[part], strays->leaders[part].row,
				bh_min(strays->leaders[part].growth, gain_of(&common, part)));
	}
	bh_change_settle(&kin->change);
}

static bool lists_all_processes(const struct bh_source *source)
{
	return source->crash ? source->crash->has_all_summaries
			     : !source->has_losses && !source->facts.is_one_process;
}

void bh_match_processes(struct bh_diff *diff, bh_kins *kins)
{
	struct matching matching = {diff, .kins = kins};
	struct bh_side_matching *sides = matching.sides;
	bool only_pairs = false;
	for (enum bh_side side = 0; side < BH_SIDES; side++) {
		struct bh_verdict *verdict = diff->sides[side];
		size_t count = verdict->inventory.census.rows.count;
		sides[side] =
			(struct bh_side_matching){verdict, verdict->inventory.census.rows.at, count,
						  lists_all_processes(verdict->source),
						  bh_alloc(count, sizeof(struct bh_process_row *))};
		only_pairs |= verdict->source->facts.is_one_process;
	}
	// A name also finds the process that a supervisor has started in place of another.
	bool is_same_run = diff->is_same_run == BH_YES;
	for (enum clue clue = is_same_run ? BY_PID : BY_NAME;
	     clue < (is_same_run ? BY_LABEL : CLUES); clue++)
		match_by(&matching, clue);
	for (size_t i = 0; i < sides[BH_NEW].count; i++) {
		struct bh_process_row *rows[] = {sides[BH_NEW].partners[i], &sides[BH_NEW].rows[i]};
		if (rows[BH_OLD])
			add_pair(&matching, rows);
		else if (!only_pairs)
			add_stray(&matching, BH_NEW, rows[BH_NEW]);
	}
	for (size_t i = 0; i < sides[BH_OLD].count && !only_pairs; i++) {
		if (!sides[BH_OLD].partners[i])
			add_stray(&matching, BH_OLD, &sides[BH_OLD].rows[i]);
	}
	for (size_t i = 0; i < matching.strays.count; i++)
		close_kin(&matching, &kins->at[i], &matching.strays.at[i]);
	for (enum bh_side side = 0; side < BH_SIDES; side++) {
		free((void *)sides[side].partners);
		bh_map_deinit(&sides[side].origins);
	}
	bh_map_deinit(&matching.kin_index);
	free(matching.strays.at);
}
