#include "analysis/diagnosis/rules.h"

#define SHOWN_SHAPES 2
#define SHOWN_REPEATS 2
#define SHOWN_NAMES 3
#define NOTABLE_SHARE 10 // of a table's bytes
#define REPEAT_SHARE 5
#define MOST_DISTINCT 100
#define MANY_ALIKE 50  // tables of one owner
#define MANY_OWNED 200 // such tables, of all names, which then make one finding

// Tables with like names, or the very many tables of one owner.
struct family {
	struct bh_subject subject;
	uint64_t bytes, count, row_count, memory_bytes;
	uint64_t forgotten_count; // that have no name, and that no live term refers to
	struct bh_table_row *largest;
	bh_words names; // the first few that differ
	bool is_estimate;
};

static void cite_contents(struct bh_finding *finding, const struct bh_table_row *table,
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
}

static void cite_repeats(struct bh_case *found, const struct bh_table_row *table,
			 const struct bh_contents *contents)
{
	struct bh_finding *finding = &found->finding;
	for (size_t i = 0; i < bh_min(contents->repeats.count, SHOWN_REPEATS); i++) {
		const struct bh_repeat *repeat = &contents->repeats.at[i];
		if (repeat->repeated_bytes * REPEAT_SHARE < table->total_bytes)
			break;
		bh_cite(finding, "about %s is copies%s: %s at %s, with %s distinct %s in a sample",
			bh_show_size(repeat->repeated_bytes).text,
			table->ets.is_compressed ? ", once decompressed" : "", repeat->shape,
			repeat->path, bh_show_count(repeat->distinct_count).text,
			bh_plural(repeat->distinct_count, "value", "values"));
		if (repeat->distinct_count > MOST_DISTINCT || table->ets.is_compressed)
			continue;
		found->evidence.copy_bytes += repeat->repeated_bytes;
		if (found->what)
			continue;
		found->evidence.bytes_per_copy = repeat->repeated_bytes / bh_max(repeat->count, 1);
		found->what = bh_format("%s", repeat->shape);
	}
}

static char *name_family(struct bh_verdict *verdict, const struct family *family)
{
	bh_text who = {0};
	if (family->count > 1 && family->names.count == 1 &&
	    bh_bytes_are(bh_atom_text(verdict->node, family->names.at[0]), "undefined"))
		return bh_format("%s unnamed tables", bh_show_count(family->count).text);
	if (family->count > 1)
		bh_text_printf(&who, "%s tables like ", bh_show_count(family->count).text);
	else
		bh_text_add(&who, "table ");
	for (size_t i = 0; i < family->names.count; i++) {
		bh_text_add(&who, !i ? "" : i + 1 < family->names.count ? ", " : " and ");
		bh_put_name(&who, verdict->node, verdict->view.style, family->names.at[i]);
	}
	return bh_text_take(&who);
}

static char *describe(const struct family *family)
{
	bh_text predicate = {0};
	bh_text_printf(&predicate, "%s %s in %s", bh_plural(family->count, "has", "have"),
		       bh_show_many(family->row_count, "row", "rows").text,
		       bh_show_size(family->memory_bytes).text);
	uint64_t binaries = bh_less(family->bytes, family->memory_bytes);
	if (binaries * 20 >= family->bytes)
		bh_text_printf(&predicate, ", and %s of binaries that ets:info does not show",
			       bh_show_size(binaries).text);
	return bh_text_take(&predicate);
}

static void cite_table(struct bh_case *found)
{
	const struct bh_ets *ets = &found->table->ets;
	BH_SAID owner = bh_pid_words(found->verdict, ets->owner);
	const char *subject = found->is_plural ? "the largest" : "it";
	if (ets->protection && ets->type)
		bh_cite(&found->finding, "%s is a %s %s%s, owned by %s", subject, ets->protection,
			ets->is_compressed ? "compressed " : "", ets->type, owner);
	else
		bh_cite(&found->finding, "%s is a table of %s", subject, owner);
}

static void gather(struct bh_case *found, const struct family *family)
{
	struct bh_evidence *evidence = &found->evidence;
	const struct bh_ets *ets = &found->table->ets;
	found->subject = family->subject;
	found->is_plural = family->count > 1;
	found->binary_bytes = bh_less(family->bytes, family->memory_bytes);
	evidence->deleted_bytes = !ets->is_fixed ? 0
				  : bh_source_has(found->verdict->source, BH_HAS_STORED_TERMS)
					  ? ets->deleted_bytes
					  : BH_UNKNOWN;
	if (family->subject.measure == BH_OWNED_TABLES)
		evidence->hoard =
			(struct bh_hoard_evidence){.what = BH_TABLE_HOARD,
						   .count = family->count,
						   .useless_count = family->forgotten_count};
	else
		bh_gather_entries(found, &found->table->contents->entries);
}

static void report(struct bh_verdict *verdict, const struct family *family)
{
	struct bh_table_row *table = family->largest;
	const struct bh_contents *contents = bh_reading_contents(&verdict->reading, table);
	struct bh_case *found = bh_open_case(verdict, &bh_ets_table_kind, family->bytes,
					     name_family(verdict, family), describe(family));
	struct bh_finding *finding = &found->finding;
	found->table = table;
	gather(found, family);
	bh_name_table(verdict, finding, table);
	cite_table(found);
	if (!found->evidence.hoard.what) {
		cite_contents(finding, table, contents);
		cite_repeats(found, table, contents);
	}
	if (!bh_source_has(verdict->source, BH_HAS_STORED_TERMS))
		bh_cite(finding, "a crash dump has neither its rows nor their binaries");
	if (bh_known(table->ets.deleted_count))
		bh_cite(finding, "it is fixed, so %s deleted %s %s",
			bh_show_count(table->ets.deleted_count).text,
			bh_plural(table->ets.deleted_count, "row still takes", "rows still take"),
			bh_show_size(table->ets.deleted_bytes).text);
	if (contents->commonest_count * 2 > table->ets.row_count &&
	    table->ets.row_count > MOST_DISTINCT)
		bh_cite(finding, "about %s rows have one key, %s",
			bh_show_count(contents->commonest_count).text, contents->commonest_key);
	bh_cite_sharing(verdict, finding,
			bh_binaries_of(&verdict->reading.binaries,
				       (struct bh_owner){BH_OF_TABLE, table->index}));
	finding->is_inferred = family->is_estimate;
	if (family->is_estimate)
		bh_cite(finding, "it changed while it was read, so only its size and its number "
				 "of rows are exact");
	BH_AUTO_FREE char *handle = bh_table_handle(&verdict->reading, &table->ets);
	bh_point_to(verdict, finding, "ets", handle);
}

static bool is_forgotten(struct bh_verdict *verdict, const struct bh_ets *table)
{
	const struct bh_resource_use *use =
		bh_first_use(&verdict->reading.summaries, table->identifier);
	return !table->is_named && table->identifier && !(use && use->is_live) &&
	       bh_source_is_complete(verdict->source);
}

static void add_table(struct bh_verdict *verdict, struct family *family, struct bh_table_row *table,
		      bool is_new_name)
{
	if (is_new_name && family->names.count < SHOWN_NAMES)
		BH_PUSH(family->names, table->ets.name);
	family->bytes += table->unclaimed_bytes;
	family->count++;
	family->row_count += table->ets.row_count;
	family->memory_bytes += table->ets.memory_bytes;
	family->forgotten_count += is_forgotten(verdict, &table->ets);
	family->is_estimate |= table->ets.is_estimate;
}

static void find(struct bh_verdict *verdict)
{
	BH_VEC(struct family) families = {0};
	struct bh_map numbers = {0};
	struct bh_map alike = {0}; // by name and owner
	struct bh_map owned = {0};
	struct bh_map named = {0};
	BH_EACH(table, verdict->reading.tables) {
		uint64_t count =
			++*bh_map_at(&alike, bh_mix(bh_table_family(verdict->node, &table->ets),
						    table->ets.owner));
		*bh_map_at(&owned, table->ets.owner) +=
			count == MANY_ALIKE ? count : count > MANY_ALIKE;
	}
	BH_EACH(table, verdict->reading.tables) {
		uint64_t name = bh_table_family(verdict->node, &table->ets);
		bool is_hoarded = bh_map_get(&owned, table->ets.owner) >= MANY_OWNED &&
				  bh_map_get(&alike, bh_mix(name, table->ets.owner)) >= MANY_ALIKE;
		struct bh_subject subject = {is_hoarded ? BH_OWNED_TABLES : BH_LIKE_TABLES,
					     is_hoarded ? table->ets.owner : name};
		add_table(verdict,
			  BH_INDEXED(families, &numbers, subject.id,
				     (struct family){.subject = subject, .largest = table}),
			  table, !(*bh_map_at(&named, bh_mix(name, subject.id << 1)))++);
	}
	BH_EACH(family, families) {
		if (family->bytes >= verdict->threshold_bytes)
			report(verdict, family);
		free(family->names.at);
	}
	bh_map_deinit(&numbers);
	bh_map_deinit(&alike);
	bh_map_deinit(&owned);
	bh_map_deinit(&named);
	free(families.at);
}

const struct bh_finding_kind bh_ets_table_kind = {
	.name = "ets_table",
	.rules = {{.apply = find, .needs = BH_HAS_NODE}},
	.line = BH_ETS,
};
