// Tables go by their names, which outlast a restart. Those with like names make one finding.
#include "analysis/diff/findings.h"
#include "analysis/diff/steps.h"

struct family {
	uint64_t bytes[BH_SIDES], row_counts[BH_SIDES], table_counts[BH_SIDES];
	int64_t pinned_growth;
	uint64_t pinned_bytes;
	const struct bh_change *leader; // the name that grew most
	bool is_estimate;
};

// What a row for one name does not say.
struct extra {
	struct bh_table_row *largest[BH_SIDES];
	uint64_t table_counts[BH_SIDES], pinned_bytes[BH_SIDES];
	struct bh_insides insides;
};
typedef BH_VEC(struct extra) extras;

static void list_side(struct bh_diff *diff, enum bh_side side, struct bh_comparison *tables,
		      extras *more)
{
	struct bh_verdict *verdict = diff->sides[side];
	struct bh_reading *reading = &verdict->reading;
	// A dump has no rows, and so does not know their binaries.
	bool with_binaries = bh_source_has(bh_side_source(diff, BH_OLD), BH_HAS_STORED_TERMS) &&
			     bh_source_has(bh_side_source(diff, BH_NEW), BH_HAS_STORED_TERMS);
	BH_EACH(table, reading->tables) {
		const struct bh_binary_sum *binaries = bh_binaries_of(
			&reading->binaries, (struct bh_owner){BH_OF_TABLE, table->index});
		struct bh_change *change = bh_compare(
			tables, side, bh_table_key(reading, table),
			bh_plain_name(verdict->node, verdict->view.style, table->ets.name).at,
			bh_sum(table->ets.memory_bytes, with_binaries ? binaries->live_bytes : 0),
			table->ets.row_count);
		size_t index = (size_t)(change - tables->rows.at);
		if (!more->at || index == more->count)
			BH_PUSH(*more, (struct extra){0});
		struct extra *extra = &more->at[index];
		if (!extra->table_counts[side]++) {
			extra->largest[side] = table;
			change->pids[side] = bh_show_pid(verdict->node, table->ets.owner);
		}
		extra->pinned_bytes[side] += with_binaries ? binaries->pinned_bytes : 0;
		if (with_binaries && table->ets.is_estimate && binaries->live_bytes)
			change->is_inferred = true;
	}
}

static void name_table(struct bh_diff *diff, struct bh_finding *finding,
		       const struct family *family, const struct bh_table_row *table)
{
	struct bh_verdict *verdict = diff->sides[BH_NEW];
	bh_text line = {0};
	bh_text_printf(&line, "%s belongs to ",
		       family->table_counts[BH_NEW] > 1 ? "the one that grew most" : "it");
	bh_say_owner(&line, &verdict->reading, (struct bh_owner){BH_OF_PROCESS, table->ets.owner});
	bh_cite_text(finding, &line);
	finding->is_inferred = family->is_estimate;
	bh_name_table(verdict, finding, table);
	BH_AUTO_FREE char *handle = bh_table_handle(&verdict->reading, &table->ets);
	bh_point_to(verdict, finding, "ets", handle);
}

static void report(struct bh_diff *diff, const struct family *family, const struct extra *extra)
{
	const struct bh_verdict *verdict = diff->sides[BH_NEW];
	const struct bh_table_row *table = extra->largest[BH_NEW];
	BH_AUTO_TEXT bh_text subject = {0};
	if (family->table_counts[BH_NEW] > 1)
		bh_text_printf(&subject, "%s tables like ",
			       bh_show_count(family->table_counts[BH_NEW]).text);
	else
		bh_text_add(&subject, "table ");
	bh_put_name(&subject, verdict->node, verdict->view.style, table->ets.name);
	int64_t growth = (int64_t)(family->bytes[BH_NEW] - family->bytes[BH_OLD]);
	BH_AUTO_FREE char *waste =
		bh_format("the unused parts of the binaries of %s", bh_text_string(&subject));
	struct bh_finding *finding = bh_add_growth(diff, &bh_pinned_binary_kind, waste,
						   family->pinned_growth, family->pinned_bytes);
	uint64_t claimed = finding ? finding->bytes : 0;
	if (finding) {
		name_table(diff, finding, family, table);
		bh_point_to(diff->sides[BH_NEW], finding, "bins", NULL);
	}
	finding = bh_add_growth(diff, &bh_ets_table_kind, bh_text_string(&subject),
				growth - (int64_t)claimed,
				family->bytes[BH_NEW] - (claimed ? family->pinned_bytes : 0));
	if (!finding)
		return;
	if (family->table_counts[BH_NEW] != family->table_counts[BH_OLD])
		bh_cite_counts(finding, "such tables", family->table_counts);
	bh_cite_counts(finding, "rows", family->row_counts);
	const char *path = bh_cite_insides(finding, &extra->insides);
	finding->path = path ? bh_format("%s", path) : NULL;
	name_table(diff, finding, family, table);
}

static void find_families(struct bh_diff *diff, const bh_changes *tables, const extras *more)
{
	BH_VEC(struct family) families = {0};
	struct bh_map index = {0};
	for (size_t i = 0; i < more->count; i++) {
		const struct bh_change *change = &tables->at[i];
		const struct extra *extra = &more->at[i];
		enum bh_side seen = change->is_seen[BH_NEW] ? BH_NEW : BH_OLD;
		if (change->growth_bytes == BH_NO_CHANGE)
			continue;
		struct family *family =
			BH_INDEXED(families, &index,
				   bh_table_family(bh_source_node(bh_side_source(diff, seen)),
						   &extra->largest[seen]->ets),
				   (struct family){0});
		for (enum bh_side side = 0; side < BH_SIDES; side++) {
			family->bytes[side] += change->bytes[side];
			family->row_counts[side] =
				bh_sum(family->row_counts[side], change->counts[side]);
			family->table_counts[side] += extra->table_counts[side];
		}
		family->pinned_bytes += extra->pinned_bytes[BH_NEW];
		family->pinned_growth +=
			(int64_t)(extra->pinned_bytes[BH_NEW] - extra->pinned_bytes[BH_OLD]);
		family->is_estimate |= change->is_inferred;
		if (seen == BH_NEW &&
		    (!family->leader || change->growth_bytes > family->leader->growth_bytes))
			family->leader = change;
	}
	BH_EACH(family, families) {
		if (family->leader)
			report(diff, family, &more->at[family->leader - tables->at]);
	}
	bh_map_deinit(&index);
	free(families.at);
}

static uint64_t least_to_open(const bh_changes *tables)
{
	bh_words weights = {0};
	BH_EACH(change, *tables)
		BH_PUSH(weights, bh_magnitude(change->growth_bytes));
	BH_SORT(weights, bh_compare_words);
	uint64_t least =
		weights.count > BH_MOST_OPENED ? weights.at[weights.count - BH_MOST_OPENED] : 0;
	free(weights.at);
	return bh_max(least, BH_LEAST_GROWTH);
}

void bh_diff_tables(struct bh_diff *diff)
{
	struct bh_comparison tables = {0};
	extras more = {0};
	bool lists_all[BH_SIDES];
	for (enum bh_side side = 0; side < BH_SIDES; side++) {
		list_side(diff, side, &tables, &more);
		lists_all[side] = bh_lists_all(diff, side, BH_OF_TABLE);
	}
	bh_comparison_close(&tables, lists_all);
	uint64_t least = least_to_open(&tables.rows);
	for (size_t i = 0, opened = 0; i < more.count && opened < 2 * BH_MOST_OPENED; i++) {
		if (bh_magnitude(tables.rows.at[i].growth_bytes) < least)
			continue;
		bh_look_into_tables(diff, &tables.rows.at[i], &more.at[i].insides);
		opened++;
	}
	find_families(diff, &tables.rows, &more);
	BH_EACH(extra, more)
		bh_keep_insides(diff, &extra->insides);
	free(more.at);
	diff->tables = tables.rows;
}
