#include "analysis/diff/processes.h"

#include "analysis/diff/pairs.h"

struct matching {
	struct bh_diff *diff;
	struct bh_pairing sides[BH_SIDES];
	bh_group_pairs *groups;
	struct bh_map group_index;
	// For each group, its members that have no partner.
	BH_VEC(struct strays {
		struct bh_weights weights[BH_SIDES];
		struct bh_top_grower leaders[BH_PARTS_OF_ALL];
	}) strays;
};

static void promote(struct bh_top_grower *leader, struct bh_process_row *row, uint64_t growth)
{
	if (!leader->row || growth > leader->growth)
		*leader = (struct bh_top_grower){.row = row, .growth = growth};
}

static uint64_t gain_of(const struct bh_common_weights *common, enum bh_part part)
{
	return bh_less(common->parts[BH_NEW][part], common->parts[BH_OLD][part]);
}

static void add_common(struct bh_group_pair *group, const struct bh_common_weights *common)
{
	for (enum bh_side side = 0; side < BH_SIDES; side++) {
		group->change.bytes[side] = bh_sum(group->change.bytes[side], common->bytes[side]);
		for (enum bh_part part = 0; part < BH_PARTS_OF_ALL; part++)
			group->parts[side][part] += common->parts[side][part];
	}
	if (!common->is_whole)
		group->change.is_inferred = true;
	// A few small heaps that could not be read do not put a whole group in doubt.
	if (bh_max(common->bytes[BH_OLD], common->bytes[BH_NEW]) < BH_LEAST_GROWTH)
		return;
	group->has_unread_data |= !common->has_live;
	group->has_unread_terms |= common->lacks_terms;
}

static void list_process(struct matching *matching, struct bh_process_row *const rows[BH_SIDES],
			 const struct bh_common_weights *common)
{
	struct bh_change change = {.is_inferred = !common->is_whole};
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
		struct bh_node *node = verdict->node;
		if (!rows[side])
			continue;
		change.pids[side] = bh_show_pid(node, rows[side]->vitals.pid);
		free(change.name);
		free(change.owner);
		change.owner = bh_origin_text(verdict, rows[side]);
		const char *name =
			rows[side]->vitals.name
				? bh_plain_name(node, verdict->view.style, rows[side]->vitals.name)
					  .at
				: rows[side]->label;
		change.name = name ? bh_format("%s", name) : NULL;
	}
	BH_PUSH(matching->diff->processes, change);
}

// A process that could not be read may seem to have begun elsewhere, and one that was spawned with
// a fun moves on from it. So a pair is in one group: that of the side which shows more.
static size_t find_group(struct matching *matching, struct bh_process_row *const rows[BH_SIDES])
{
	enum bh_side side =
		rows[BH_OLD] && (!rows[BH_NEW] || rows[BH_NEW]->vitals.gap > BH_GAP_PARTIAL)
			? BH_OLD
			: BH_NEW;
	struct bh_pairing *of = &matching->sides[side];
	struct bh_group_pair *group = BH_INDEXED(
		*matching->groups, &matching->group_index, bh_origin_text_key(of, rows[side]),
		(struct bh_group_pair){{bh_origin_text(of->verdict, rows[side])}});
	if (matching->strays.count < matching->groups->count)
		BH_PUSH(matching->strays, (struct strays){0});
	for (enum bh_side each = 0; each < BH_SIDES; each++) {
		if (rows[each])
			BH_PUSH(group->members[each], rows[each]);
	}
	return (size_t)(group - matching->groups->at);
}

static void add_pair(struct matching *matching, struct bh_process_row *const rows[BH_SIDES])
{
	struct bh_common_weights common = bh_find_common_weights(
		(struct bh_weights[]){bh_weigh_process(matching->diff, BH_OLD, rows[BH_OLD]),
				      bh_weigh_process(matching->diff, BH_NEW, rows[BH_NEW])});
	size_t index = find_group(matching, rows);
	struct bh_group_pair *group = &matching->groups->at[index];
	add_common(group, &common);
	for (enum bh_part part = 0; part < BH_PARTS_OF_ALL; part++)
		promote(&group->leaders[part], rows[BH_NEW], gain_of(&common, part));
	list_process(matching, rows, &common);
}

// In one run a process that the other side lacks is new or gone. Across runs that is sure only of
// one with a name; the others count in their groups.
static void add_stray(struct matching *matching, enum bh_side side, struct bh_process_row *row)
{
	struct bh_process_row *rows[BH_SIDES] = {NULL};
	struct bh_weights weights[BH_SIDES];
	rows[side] = row;
	weights[side] = bh_weigh_process(matching->diff, side, row);
	size_t index = find_group(matching, rows);
	struct strays *strays = &matching->strays.at[index];
	bh_add_weights(&strays->weights[side], &weights[side]);
	weights[!side] = bh_absent_weights(true);
	struct bh_common_weights common = bh_find_common_weights(weights);
	for (enum bh_part part = 0; side == BH_NEW && part < BH_PARTS_OF_ALL; part++)
		promote(&strays->leaders[part], row, gain_of(&common, part));
	if (!matching->sides[!side].lists_all ||
	    (matching->diff->is_same_run != BH_YES && !row->vitals.name))
		common.bytes[!side] = BH_UNKNOWN;
	list_process(matching, rows, &common);
}

static void close_group(struct matching *matching, struct bh_group_pair *group,
			struct strays *strays)
{
	for (enum bh_side side = 0; side < BH_SIDES; side++) {
		bool lacks_some =
			!matching->sides[side].lists_all && strays->weights[!side].least_bytes;
		if (lacks_some)
			strays->weights[side] = bh_absent_weights(false);
		group->change.is_seen[side] = group->members[side].count;
		group->change.counts[side] = lacks_some ? BH_UNKNOWN : group->members[side].count;
	}
	struct bh_common_weights common = bh_find_common_weights(strays->weights);
	add_common(group, &common);
	for (enum bh_part part = 0; part < BH_PARTS_OF_ALL; part++) {
		if (strays->leaders[part].row)
			promote(&group->leaders[part], strays->leaders[part].row,
				bh_min(strays->leaders[part].growth, gain_of(&common, part)));
	}
	bh_change_settle(&group->change);
}

void bh_diff_processes(struct bh_diff *diff, bh_group_pairs *groups)
{
	struct matching matching = {.diff = diff, .groups = groups};
	struct bh_pairing *sides = matching.sides;
	bool only_pairs = !bh_source_has(bh_side_source(diff, BH_OLD), BH_HAS_NODE) ||
			  !bh_source_has(bh_side_source(diff, BH_NEW), BH_HAS_NODE);
	bh_pairings_init(sides, diff);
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
		close_group(&matching, &groups->at[i], &matching.strays.at[i]);
	bh_pairings_deinit(sides);
	bh_map_deinit(&matching.group_index);
	free(matching.strays.at);
}
