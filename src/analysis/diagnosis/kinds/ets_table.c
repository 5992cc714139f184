#include "analysis/diagnosis/rules.h"

#define SHOWN_SHAPES 2
#define SHOWN_REPEATS 2
#define NOTABLE_SHARE 10 // of a table's bytes
#define MOST_DISTINCT 100

// Tables with like names.
struct family {
	uint64_t bytes, key, count, row_count, memory_bytes;
	struct bh_table_row *largest;
	bool is_estimate;
};

// Returns the bytes that are copies of a few values.
static uint64_t cite_contents(struct bh_finding *finding, const struct bh_table_row *table,
			      const struct bh_contents *contents)
{
	for (size_t i = 0; i < bh_min(contents->row_shapes.count, SHOWN_SHAPES); i++) {
		const struct bh_row_shape *shape = &contents->row_shapes.at[i];
		if (!i || shape->memory_bytes * NOTABLE_SHARE >= table->ets.memory_bytes)
			bh_cite(finding, "%s of %s, %s each%s",
				bh_show_many(shape->count, "row", "rows").text, shape->shape,
				bh_show_size(shape->memory_bytes / shape->count).text,
				table->ets.deleted_count ? ", deleted ones included" : "");
	}
	// Rows are largest first, so the last that has most of the bytes is the deepest.
	const struct bh_holder_row *main = NULL;
	BH_EACH(holder, contents->detail.holders) {
		if (holder->depth &&
		    holder->retained_bytes * 2 > contents->detail.holders.at->retained_bytes &&
		    holder->count <= 4 * contents->row_count)
			main = holder;
	}
	if (main) {
		bh_cite(finding, "%s: %s at %s%s", bh_show_size(main->retained_bytes).text,
			main->shape ? main->shape : "data", main->path,
			table->ets.is_compressed ? ", once decompressed" : "");
		finding->path = bh_format("%s", main->path);
	}
	uint64_t waste = 0;
	for (size_t i = 0; i < bh_min(contents->repeats.count, SHOWN_REPEATS); i++) {
		const struct bh_repeat *repeat = &contents->repeats.at[i];
		if (repeat->repeated_bytes * NOTABLE_SHARE < table->total_bytes)
			break;
		bh_cite(finding, "about %s is copies%s: %s at %s, with %s distinct %s in a sample",
			bh_show_size(repeat->repeated_bytes).text,
			table->ets.is_compressed ? ", once decompressed" : "", repeat->shape,
			repeat->path, bh_show_count(repeat->distinct_count).text,
			bh_plural(repeat->distinct_count, "value", "values"));
		waste += repeat->distinct_count <= MOST_DISTINCT && !table->ets.is_compressed
				 ? repeat->repeated_bytes
				 : 0;
	}
	return waste;
}

static char *summarise(struct bh_verdict *verdict, const struct family *family)
{
	struct bh_node *node = verdict->node;
	bh_text summary = {0};
	if (family->count > 1)
		bh_text_printf(&summary, "%s tables like ", bh_show_count(family->count).text);
	else
		bh_text_add(&summary, "table ");
	bh_put_name(&summary, node, verdict->view.style, family->largest->ets.name);
	bh_text_printf(&summary, " %s %s in %s", bh_plural(family->count, "has", "have"),
		       bh_show_many(family->row_count, "row", "rows").text,
		       bh_show_size(family->memory_bytes).text);
	uint64_t binaries = bh_less(family->bytes, family->memory_bytes);
	if (binaries * 20 >= family->bytes)
		bh_text_printf(&summary, ", and %s of binaries that ets:info does not show",
			       bh_show_size(binaries).text);
	return bh_text_take(&summary);
}

static const char *remedy(struct bh_verdict *verdict, const struct family *family, bool is_held,
			  bool has_copies)
{
	const struct bh_table_row *table = family->largest;
	if (bh_atom_is(verdict->node, table->owner_name, "mnesia_monitor"))
		return "Mnesia owns this, as a table or as the index of one, so do not change it "
		       "with `ets`. Delete old records through Mnesia, drop an index that is not "
		       "used, or make the table disc_only_copies.";
	if (is_held)
		return "A table that is fixed frees no deleted rows. Find the process that called "
		       "ets:safe_fixtable(Table, true), with ets:info(Table, safe_fixed), and have "
		       "it release the table, in an `after` clause.";
	if (table->contents->commonest_count * 2 > table->ets.row_count &&
	    table->ets.row_count > MOST_DISTINCT)
		return "All the rows of one key are one chain, which every lookup copies and every "
		       "insertion into a bag walks. Delete them when they are done with, or use an "
		       "ordered_set whose key has a second part.";
	if (has_copies)
		return "ETS copies all of a row, and shares nothing between rows. Keep the "
		       "repeated value once, in a row of its own or in persistent_term, and store "
		       "its key. For maps with the same keys, store tuples.";
	if (family->count > 1 && family->row_count < 10 * family->count)
		return "A table lasts until it is deleted or its owner ends, not until it is "
		       "forgotten. Call ets:delete/1 on those that are done with, or keep the rows "
		       "in one table.";
	return bh_ets_table_kind.remedy;
}

static void report(struct bh_verdict *verdict, const struct family *family)
{
	struct bh_table_row *table = family->largest;
	const struct bh_contents *contents = bh_reading_contents(&verdict->reading, table);
	struct bh_finding *finding = bh_findings_add(&verdict->findings, &bh_ets_table_kind, false,
						     family->bytes, summarise(verdict, family));
	bh_name_table(verdict, finding, table);
	bh_text line = {0};
	bh_text_printf(&line, "%s is a ", family->count > 1 ? "the largest" : "it");
	if (table->ets.protection && table->ets.type)
		bh_text_printf(&line, "%s %s%s, owned by ", table->ets.protection,
			       table->ets.is_compressed ? "compressed " : "", table->ets.type);
	else
		bh_text_add(&line, "table of ");
	bh_say_owner(&line, &verdict->reading, (struct bh_owner){BH_OF_PROCESS, table->ets.owner});
	bh_cite_text(finding, &line);
	bool has_copies = cite_contents(finding, table, contents) * 2 >= family->bytes;
	bool is_held = table->ets.deleted_bytes * 2 >= table->ets.memory_bytes;
	if (!bh_source_has(verdict->source, BH_HAS_STORED_TERMS))
		bh_cite(finding, "a crash dump has neither its rows nor their binaries");
	if (bh_known(table->ets.deleted_count))
		bh_cite(finding, "it is fixed, so %s deleted %s %s",
			bh_show_count(table->ets.deleted_count).text,
			bh_plural(table->ets.deleted_count, "row still takes", "rows still take"),
			bh_show_size(table->ets.deleted_bytes).text);
	if (family->is_estimate) {
		finding->is_inferred = true;
		bh_cite(finding, "it changed while it was read: its size and count are those at "
				 "the start, and the rest is an estimate");
	}
	finding->is_problem = is_held || has_copies;
	if (contents->commonest_count * 2 > table->ets.row_count &&
	    table->ets.row_count > MOST_DISTINCT)
		bh_cite(finding, "about %s rows have one key, %s",
			bh_show_count(contents->commonest_count).text, contents->commonest_key);
	bh_cite_sharing(verdict, finding,
			bh_binaries_of(&verdict->reading.binaries,
				       (struct bh_owner){BH_OF_TABLE, table->index}));
	bool grows = bh_cite_growth(verdict, finding, bh_subject(BH_TABLES, family->key));
	bh_advise(finding, "%s", remedy(verdict, family, is_held, has_copies && !grows));
	BH_AUTO_FREE char *handle = bh_table_handle(&verdict->reading, &table->ets);
	bh_point_to(verdict, finding, "ets", handle);
}

static void find(struct bh_verdict *verdict)
{
	BH_VEC(struct family) families = {0};
	struct bh_map numbers = {0};
	BH_EACH(table, verdict->reading.tables) {
		uint64_t key = bh_table_family(verdict->node, &table->ets);
		struct family *family = BH_INDEXED(families, &numbers, key,
						   (struct family){.key = key, .largest = table});
		family->bytes += table->unclaimed_bytes;
		family->count++;
		family->row_count += table->ets.row_count;
		family->memory_bytes += table->ets.memory_bytes;
		family->is_estimate |= table->ets.is_estimate;
	}
	BH_EACH(family, families) {
		if (family->bytes >= verdict->threshold_bytes)
			report(verdict, family);
	}
	bh_map_deinit(&numbers);
	free(families.at);
}

const struct bh_finding_kind bh_ets_table_kind = {
	.name = "ets_table",
	.rules = {{.apply = find, .needs = BH_HAS_NODE}},
	.remedy = "ETS never evicts. If this should not be so large, delete rows when they expire "
		  "(a timer and ets:select_delete/2), and check that the key holds nothing unique "
		  "to one request.",
};
