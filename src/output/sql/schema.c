#include "output/sql/schema.h"

// Columns that say what a row of a nested list belongs to.
#define ROW struct bh_slice
static const struct bh_column of_process[] = {BH_NAMED("pid", key, BH_PID_TEXT, ""), {0}};
static const struct bh_column of_binary[] = {BH_NAMED("binary_id", key, BH_NUMBER, ""), {0}};
static const struct bh_column of_resource[] = {BH_NAMED("resource_id", key, BH_NUMBER, ""), {0}};
static const struct bh_column of_table[] = {
	BH_NAMED("table", key, BH_ATOM_TEXT, ""),
	BH_NAMED("table_id", id, BH_TEXT, ""),
	{0},
};
#undef ROW

#define ROW struct bh_group_shape
static const struct bh_column group_shape_columns[] = {
	BH_NAMED("initial_call", origin, BH_FRAME, "", BH_OR_NULL),
	BH_NAMED("shape", sum.shape, BH_TEXT, ""),
	BH_COLUMN(process_count, BH_NUMBER, "the number of processes that have such terms"),
	BH_NAMED("count", sum.count, BH_NUMBER, ""),
	BH_NAMED("shallow_bytes", sum.shallow_bytes, BH_SIZE, ""),
	BH_NAMED("retained_bytes", sum.retained_bytes, BH_SIZE, ""),
};
BH_ROW_KIND(group_shape, "The terms of one shape in all the processes of a group.");
#undef ROW

#define ROW struct bh_totals
static const struct bh_column totals_columns[] = {
	BH_COLUMN(rss_bytes, BH_SIZE, "", BH_OR_NULL),
	BH_COLUMN(total_bytes, BH_SIZE, ""),
	BH_COLUMN(unexplained_bytes, BH_CHANGE, ""),
	BH_COLUMN(process_count, BH_NUMBER, ""),
	BH_COLUMN(unheld_count, BH_NUMBER, "binaries that no process or store holds", BH_OR_NULL),
	BH_COLUMN(unheld_bytes, BH_SIZE, "", BH_OR_NULL),
};
BH_ROW_KIND(totals, "The figures of the whole node.");
#undef ROW

#define ROW const char *
static const struct bh_column library_columns[] = {{.key = "path", .type = BH_TEXT, .about = ""}};
BH_ROW_KIND(library, "A shared library that the node has loaded.");
static const struct bh_column warning_columns[] = {
	{.key = "warning", .type = BH_TEXT, .about = ""}};
BH_ROW_KIND(warning, "A warning.");
#undef ROW

#define ROWS(text, row) .name = (text), .kind = &bh_##row##_table
#define CATALOG(vec) .offset = offsetof(struct bh_catalog, vec)
#define READING(vec) CATALOG(verdict.reading.vec)
#define DETAIL(vec)                                                                                \
	.scope = BH_IN_DETAIL, .offset = offsetof(struct bh_detail, vec), .keys = of_process
#define ANATOMY(vec)                                                                               \
	.scope = BH_IN_ANATOMY, .offset = offsetof(struct bh_anatomy, vec), .keys = of_process
#define CONTENTS(vec)                                                                              \
	.scope = BH_IN_CONTENTS, .offset = offsetof(struct bh_contents, vec), .keys = of_table,    \
	STORES, .capabilities = BH_HAS_STORED_TERMS
#define HOLDERS(vec, row) READING(vec), .outer = &bh_##row##_table, .keys = of_##row
#define PROCESSES .needs = BH_NEED_PROCESSES
#define STORES .needs = BH_NEED_STORES
#define TREE(vec) CATALOG(tree.vec), STORES, .is_of_tree = true
#define BINARIES .needs = (BH_NEED_STORES | BH_NEED_BINARIES)
#define BLOCKS STORES, .capabilities = BH_HAS_BLOCKS

const struct bh_relation bh_relations[] = {
	{ROWS("processes", process), READING(processes.rows), PROCESSES},
	{ROWS("groups", group), CATALOG(verdict.groups), PROCESSES},
	{ROWS("group_shapes", group_shape), CATALOG(group_shapes), .needs = BH_NEED_GROUP_SHAPES},
	{ROWS("applications", application), TREE(applications)},
	{ROWS("subtrees", subtree), TREE(subtrees)},
	{ROWS("stack", frame), DETAIL(stack), .position = "position"},
	{ROWS("frames", frame), DETAIL(stack), .position = "position", .is_alias = true},
	{ROWS("holders", holder), DETAIL(holders)},
	{ROWS("shapes", shape), DETAIL(shapes)},
	{ROWS("mailbox", mailbox), DETAIL(mailbox)},
	{ROWS("messages", message), ANATOMY(messages), .position = "position"},
	{ROWS("terms", term), ANATOMY(terms)},
	{ROWS("edges", edge), ANATOMY(edges)},
	{ROWS("binaries", binary), READING(binaries.rows), BINARIES, .position = "id"},
	{ROWS("binary_holders", binary_holder), HOLDERS(binaries.rows, binary), BINARIES},
	{ROWS("binary_owners", binary_owner), READING(binaries.sums), STORES},
	{ROWS("tables", ets), READING(tables), STORES},
	{ROWS("table_rows", row_shape), CONTENTS(row_shapes)},
	{ROWS("table_largest_rows", large_row), CONTENTS(largest)},
	{ROWS("table_holders", holder), CONTENTS(detail.holders)},
	{ROWS("table_shapes", shape), CONTENTS(detail.shapes)},
	{ROWS("table_repeats", repeat), CONTENTS(repeats)},
	{ROWS("findings", finding), CATALOG(verdict.findings), .needs = BH_NEED_FINDINGS},
	{ROWS("ledger", line), READING(ledger.rows), STORES, .fixed_count = BH_LINES},
	{ROWS("totals", totals), CATALOG(totals), STORES, .fixed_count = 1},
	{ROWS("vm", vm), READING(usage.vm), STORES, .fixed_count = 1},
	{ROWS("allocators", allocator), READING(usage.allocators), STORES},
	{ROWS("carriers", carrier), READING(usage.carriers), BLOCKS},
	{ROWS("pins", pin), READING(usage.pins), BLOCKS},
	{ROWS("unreached", blocks), READING(usage.unreached), BLOCKS},
	{ROWS("tags", blocks), READING(usage.tagged), BLOCKS},
	{ROWS("libraries", library), READING(usage.libraries), STORES},
	{ROWS("atoms", atoms), READING(summaries.atoms), STORES, .fixed_count = 1},
	{ROWS("persistent_terms", persistent_term), READING(summaries.terms), STORES},
	{ROWS("timers", timer), READING(summaries.timers), STORES},
	{ROWS("ports", port), READING(summaries.ports), STORES},
	{ROWS("connections", connection), CATALOG(connections), BLOCKS},
	{ROWS("resources", resource), READING(summaries.resources), BLOCKS, .position = "id"},
	{ROWS("resource_holders", resource_holder), HOLDERS(summaries.resources, resource), BLOCKS},
	{ROWS("modules", module), READING(summaries.modules), STORES},
	// Last, since they tell how the reading of the others went.
	{ROWS("source", source), CATALOG(description), PROCESSES, .fixed_count = 1},
	{ROWS("warnings", warning), CATALOG(warnings), PROCESSES},
};
const size_t bh_relation_count = BH_COUNT(bh_relations);

const struct bh_relation *bh_find_relation(struct bh_bytes name)
{
	for (size_t i = 0; i < bh_relation_count; i++) {
		if (bh_bytes_are(name, bh_relations[i].name))
			return &bh_relations[i];
	}
	return NULL;
}

void bh_say_relations(bh_text *out)
{
	for (size_t i = 0; i < bh_relation_count; i++)
		bh_text_printf(out, "%s%s", i ? ", " : "", bh_relations[i].name);
}

bh_fields bh_fields_of(const struct bh_relation *relation)
{
	bh_fields fields = {0};
	for (const struct bh_column *column = relation->keys; column && column->key; column++)
		BH_PUSH(fields, (struct bh_field){*column, BH_OF_SLICE});
	if (relation->position)
		BH_PUSH(fields, (struct bh_field){{.key = relation->position, .type = BH_NUMBER},
						  BH_OF_POSITION});
	BH_EACH_COLUMN(column, relation->kind) {
		if (!column->key || column->inner)
			continue;
		BH_PUSH(fields, (struct bh_field){*column, BH_OF_ROW});
		if (column->sql_key)
			BH_LAST(fields).column.key = column->sql_key;
	}
	return fields;
}

char *bh_declare_relation(const struct bh_relation *relation)
{
	static const char *const types[] = {[BH_INTEGER_CELL] = "INTEGER",
					    [BH_BOOLEAN_CELL] = "INTEGER",
					    [BH_REAL_CELL] = "REAL",
					    [BH_TEXT_CELL] = "TEXT"};
	bh_text text = {0};
	bh_fields fields = bh_fields_of(relation);
	bh_text_printf(&text, "CREATE TABLE \"%s\" (", relation->name);
	BH_EACH(field, fields)
		bh_text_printf(&text, "%s\"%s\" %s", field == fields.at ? "" : ", ",
			       field->column.key, types[bh_cell_kind_of(field->column.type)]);
	BH_PUSH(text, ')');
	free(fields.at);
	return bh_text_take(&text);
}

struct bh_cell bh_read_field(const struct bh_spelling *spelling, const struct bh_relation *relation,
			     const struct bh_field *field, const struct bh_slice *slice,
			     size_t index, bh_text *scratch)
{
	if (field->base == BH_OF_POSITION)
		return (struct bh_cell){BH_INTEGER_CELL, .integer = (int64_t)index + 1};
	const char *base = field->base == BH_OF_SLICE
				   ? (const char *)slice
				   : slice->rows + index * relation->kind->stride;
	return bh_cell_of(spelling, field->column.type, base + field->column.offset, scratch);
}

struct bh_error *bh_check_relation(const struct bh_catalog *catalog,
				   const struct bh_relation *relation)
{
	const struct bh_source *source = catalog->source;
	if (!bh_source_has(source, BH_HAS_NODE) && relation->needs & BH_NEED_STORES)
		return bh_error_hint(bh_error_create(BH_FAILED,
						     "%s holds one process, and has no table %s",
						     bh_source_argument(source), relation->name),
				     "The running node has it, and so has a snapshot that was "
				     "taken without --process.");
	if (!bh_source_has(source, relation->capabilities))
		return bh_error_hint(
			bh_error_create(BH_FAILED, "%s is a %s, which has no table %s",
					bh_source_argument(source),
					bh_describe_source(source, catalog->style).title,
					relation->name),
			"A running node, a snapshot and a core have it.");
	return NULL;
}

// Any BH_VEC is laid out like a bh_text.
static void add_slice(bh_slices *slices, const struct bh_relation *relation, const char *list,
		      struct bh_slice slice)
{
	bh_text vec = {(char *)list, relation->fixed_count};
	if (!relation->fixed_count)
		memcpy(&vec, list, sizeof(vec));
	slice.first = slices->count ? BH_LAST(*slices).first + BH_LAST(*slices).count : 0;
	slice.rows = vec.at;
	slice.count = vec.count;
	if (slice.count)
		BH_PUSH(*slices, slice);
}

void bh_list_inspection(const struct bh_inspection *inspection, const struct bh_relation *relation,
			bh_slices *slices)
{
	const char *part = relation->scope == BH_IN_DETAIL ? (const char *)inspection->detail
							   : (const char *)inspection->anatomy;
	if (part)
		add_slice(slices, relation, part + relation->offset,
			  (struct bh_slice){.key = inspection->pid});
}

struct bh_error *bh_list_contents(struct bh_catalog *catalog, size_t index,
				  const struct bh_relation *relation, bh_slices *slices)
{
	const struct bh_ets *table = &catalog->verdict.reading.tables.at[index].ets;
	const struct bh_contents *contents = NULL;
	BH_TRY(bh_catalog_contents(catalog, index, &contents));
	add_slice(slices, relation, (const char *)contents + relation->offset,
		  (struct bh_slice){.key = table->name, .id = table->id});
	return NULL;
}

struct bh_error *bh_list_rows(struct bh_catalog *catalog, const struct bh_relation *relation,
			      bh_slices *slices)
{
	const char *list = (const char *)catalog + relation->offset;
	if (relation->is_of_tree && !catalog->tree.applications.count)
		bh_tree_init(&catalog->tree, &catalog->verdict.reading, BH_NONE);
	if (relation->scope == BH_IN_CONTENTS) {
		for (size_t i = 0; i < catalog->verdict.reading.tables.count; i++)
			BH_TRY(bh_list_contents(catalog, i, relation, slices));
	} else if (relation->scope != BH_IN_CATALOG) {
		BH_TRY(bh_catalog_read(catalog, bh_need_of(relation->scope)));
		BH_EACH(inspection, catalog->inspections)
			bh_list_inspection(inspection, relation, slices);
	} else if (relation->outer) {
		bh_text outer;
		memcpy(&outer, list, sizeof(outer));
		BH_EACH_COLUMN(column, relation->outer) {
			for (size_t i = 0; column->inner == relation->kind && i < outer.count; i++)
				add_slice(slices, relation,
					  outer.at + i * relation->outer->stride + column->offset,
					  (struct bh_slice){.key = i + 1});
		}
	} else {
		add_slice(slices, relation, list, (struct bh_slice){0});
	}
	return NULL;
}
