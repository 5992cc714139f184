#include "output/sql/schema.h"

// Columns that say what a row of a nested list belongs to.

#define ROW struct bh_slice
static const struct bh_column of_process[] = {BH_NAMED("pid", BH_PID_TEXT, key), {0}};
static const struct bh_column of_binary[] = {BH_NAMED("binary_id", BH_NUMBER, key), {0}};
static const struct bh_column of_resource[] = {BH_NAMED("resource_id", BH_NUMBER, key), {0}};
static const struct bh_column of_table[] = {
	BH_NAMED("table", BH_ATOM_TEXT, key),
	BH_NAMED("table_id", BH_TEXT, id),
	{0},
};
#undef ROW

// Columns that JSON does without.

#define ROW struct bh_process_row
static const struct bh_column process_extra[] = {BH_COLUMN(origin, BH_FRAME), {0}};
#undef ROW

#define ROW struct bh_holder_row
static const struct bh_column holder_extra[] = {
	BH_COLUMN(id, BH_ID),
	BH_NAMED("parent", BH_ID, above),
	{0},
};
#undef ROW

#define ROW struct bh_group_shape
static const struct bh_column group_shape_columns[] = {
	BH_NAMED("initial_call", BH_FRAME, origin),
	BH_NAMED("shape", BH_TEXT, sum.shape),
	BH_COLUMN(process_count, BH_NUMBER),
	BH_NAMED("count", BH_NUMBER, sum.count),
	BH_NAMED("shallow_bytes", BH_NUMBER, sum.shallow_bytes),
	BH_NAMED("retained_bytes", BH_NUMBER, sum.retained_bytes),
	{0},
};
#undef ROW

#define ROW struct bh_heap_term
static const struct bh_column term_columns[] = {
	BH_COLUMN(id, BH_ID),
	BH_COLUMN(shape, BH_TEXT),
	BH_COLUMN(path, BH_TEXT),
	BH_COLUMN(shallow_bytes, BH_NUMBER),
	BH_COLUMN(retained_bytes, BH_NUMBER),
	BH_COLUMN(dominator, BH_ID),
	BH_COLUMN(referrer_count, BH_NUMBER),
	BH_COLUMN(sample, BH_TEXT),
	{0},
};
#undef ROW

#define ROW struct bh_edge
static const struct bh_column edge_columns[] = {
	BH_COLUMN(parent, BH_ID),
	BH_COLUMN(child, BH_ID),
	BH_COLUMN(position, BH_ID),
	BH_COLUMN(root, BH_TEXT),
	{0},
};
#undef ROW

#define ROW struct bh_message_row
static const struct bh_column message_columns[] = {
	BH_COLUMN(shape, BH_TEXT), BH_COLUMN(sender, BH_TEXT), BH_COLUMN(retained_bytes, BH_NUMBER),
	BH_COLUMN(term, BH_ID),    BH_COLUMN(sample, BH_TEXT), {0},
};
#undef ROW

#define ROW struct bh_totals
static const struct bh_column total_columns[] = {
	BH_COLUMN(rss_bytes, BH_NUMBER),
	BH_COLUMN(total_bytes, BH_NUMBER),
	BH_COLUMN(unexplained_bytes, BH_SIGNED),
	BH_COLUMN(process_count, BH_NUMBER),
	BH_COLUMN(unheld_count, BH_NUMBER),
	BH_COLUMN(unheld_bytes, BH_NUMBER),
	{0},
};
#undef ROW

// In an export, `node` is the node that was read.
#define ROW struct bh_connection
static const struct bh_column connection_columns[] = {
	BH_NAMED("peer", BH_ATOM_TEXT, node),
	BH_COLUMN(queue_bytes, BH_NUMBER),
	{0},
};
#undef ROW

#define ROW struct bh_resource_holder
static const struct bh_column resource_holder_columns[] = {BH_COLUMN(count, BH_NUMBER), {0}};
#undef ROW

static const struct bh_column library_columns[] = {{"path", BH_TEXT}, {0}};
static const struct bh_column warning_columns[] = {{"warning", BH_TEXT}, {0}};

// NOLINTBEGIN(bugprone-sizeof-expression,bugprone-macro-parentheses): elements may be pointers
#define MEMBER(type, member) (((struct type *)NULL)->member)
#define LIST(scope, type, vec) scope, offsetof(struct type, vec), sizeof(*MEMBER(type, vec).at), 0
#define ARRAY(member, count)                                                                       \
	BH_IN_CATALOG, offsetof(struct bh_catalog, member),                                        \
		sizeof(MEMBER(bh_catalog, member)) / (count), count
#define CATALOG(vec) LIST(BH_IN_CATALOG, bh_catalog, vec)
#define READING(vec) CATALOG(verdict.reading.vec)
#define DETAIL(vec) LIST(BH_IN_DETAIL, bh_detail, vec)
#define ANATOMY(vec) LIST(BH_IN_ANATOMY, bh_anatomy, vec)
#define CONTENTS(vec) LIST(BH_IN_CONTENTS, bh_contents, vec)
#define NESTED(vec, member, list)                                                                  \
	BH_IN_CATALOG, offsetof(struct bh_catalog, verdict.reading.vec),                           \
		sizeof(*MEMBER(bh_reading, vec).at->member.at),                                    \
		.outer_stride = sizeof(*MEMBER(bh_reading, vec).at),                               \
		.inner = offsetof(__typeof__(*MEMBER(bh_reading, vec).at), member),                \
		.columns = list
#define OWNED(type) .owner = (1 + offsetof(struct type, owner))

#define PROCESSES BH_NEED_PROCESSES
#define STORES BH_NEED_STORES
#define BINARIES (BH_NEED_STORES | BH_NEED_BINARIES)
#define NO_DUMP .is_not_in_dumps = true

const struct bh_relation bh_relations[] = {
	{"processes", READING(processes.rows), bh_process_columns, PROCESSES,
	 .extra = process_extra},
	{"groups", CATALOG(verdict.groups), bh_group_columns, PROCESSES},
	{"group_shapes", CATALOG(group_shapes), group_shape_columns, BH_NEED_GROUP_SHAPES},
	{"stack", DETAIL(stack), bh_stack_columns, 0, of_process, "position"},
	{"frames", DETAIL(stack), bh_stack_columns, 0, of_process, "position", .is_alias = true},
	{"holders", DETAIL(holders), bh_holder_columns, 0, of_process, .extra = holder_extra},
	{"shapes", DETAIL(shapes), bh_shape_columns, 0, of_process},
	{"mailbox", DETAIL(mailbox), bh_mailbox_columns, 0, of_process},
	{"messages", ANATOMY(messages), message_columns, 0, of_process, "position"},
	{"terms", ANATOMY(terms), term_columns, 0, of_process},
	{"edges", ANATOMY(edges), edge_columns, 0, of_process},

	{"binaries", READING(binaries.rows), bh_binary_columns, BINARIES, .position = "id"},
	{"binary_holders", NESTED(binaries.rows, holders, bh_binary_holder_columns), BINARIES,
	 of_binary, OWNED(bh_binary_holder)},
	{"binary_owners", READING(binaries.sums), bh_binary_sum_columns, STORES,
	 OWNED(bh_binary_sum)},

	{"tables", READING(tables), bh_table_columns, STORES},
	{"table_rows", CONTENTS(row_shapes), bh_row_shape_columns, STORES, of_table, NO_DUMP},
	{"table_largest_rows", CONTENTS(largest), bh_large_row_columns, STORES, of_table, NO_DUMP},
	{"table_holders", CONTENTS(detail.holders), bh_holder_columns, STORES, of_table, NO_DUMP},
	{"table_shapes", CONTENTS(detail.shapes), bh_shape_columns, STORES, of_table, NO_DUMP},
	{"table_repeats", CONTENTS(repeats), bh_repeat_columns, STORES, of_table, NO_DUMP},

	{"findings", CATALOG(verdict.findings), bh_finding_columns, BH_NEED_FINDINGS},
	{"ledger", ARRAY(verdict.reading.ledger.rows, BH_LINES), bh_ledger_columns, STORES},
	{"totals", ARRAY(totals, 1), total_columns, STORES},
	{"vm", ARRAY(verdict.reading.usage.vm, 1), bh_vm_columns, STORES},
	{"allocators", READING(usage.allocators), bh_allocator_columns, STORES},
	{"carriers", READING(usage.carriers), bh_carrier_columns, STORES, NO_DUMP},
	{"pins", READING(usage.pins), bh_pin_columns, STORES, OWNED(bh_pin), NO_DUMP},
	{"unreached", READING(usage.unreached), bh_block_columns, STORES, NO_DUMP},
	{"tags", READING(usage.tagged), bh_block_columns, STORES, NO_DUMP},
	{"libraries", READING(usage.libraries), library_columns, STORES},
	{"atoms", ARRAY(verdict.reading.summaries.atoms, 1), bh_atom_columns, STORES},
	{"persistent_terms", READING(summaries.terms), bh_term_columns, STORES},
	{"timers", READING(summaries.timers), bh_timer_columns, STORES},
	{"ports", READING(summaries.ports), bh_port_columns, STORES},
	{"connections", CATALOG(connections), connection_columns, STORES, NO_DUMP},
	{"resources", READING(summaries.resources), bh_resource_columns, STORES, .position = "id",
	 NO_DUMP},
	{"resource_holders", NESTED(summaries.resources, holders, resource_holder_columns), STORES,
	 of_resource, OWNED(bh_resource_holder), NO_DUMP},
	{"modules", READING(summaries.modules), bh_module_columns, STORES},

	// Last, since they tell how the reading of the others went.
	{"source", ARRAY(description, 1), bh_source_columns, PROCESSES},
	{"warnings", CATALOG(warnings), warning_columns, PROCESSES},
};
// NOLINTEND(bugprone-sizeof-expression,bugprone-macro-parentheses)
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

static void add_fields(bh_fields *fields, const struct bh_column *columns, size_t offset, int base)
{
	for (const struct bh_column *column = columns; column && column->name; column++)
		BH_PUSH(*fields,
			(struct bh_field){{column->name, column->type, offset + column->offset},
					  base});
}

bh_fields bh_fields_of(const struct bh_relation *relation)
{
	bh_fields fields = {0};
	add_fields(&fields, relation->keys, 0, BH_OF_SLICE);
	if (relation->position)
		BH_PUSH(fields, (struct bh_field){{relation->position, BH_NUMBER}, BH_OF_POSITION});
	if (relation->owner)
		add_fields(&fields, bh_owner_columns, relation->owner - 1, BH_OF_ROW);
	add_fields(&fields, relation->columns, 0, BH_OF_ROW);
	add_fields(&fields, relation->extra, 0, BH_OF_ROW);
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
			       field->column.name, types[bh_cell_kind_of(field->column.type)]);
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
	const char *base = field->base == BH_OF_SLICE ? (const char *)slice
						      : slice->rows + index * relation->stride;
	return bh_cell_of(spelling, field->column.type, base + field->column.offset, scratch);
}

struct bh_error *bh_check_relation(const struct bh_catalog *catalog,
				   const struct bh_relation *relation)
{
	const struct bh_source *source = catalog->source;
	if (bh_source_crash(source) && relation->is_not_in_dumps)
		return bh_error_hint(bh_error_create(BH_FAILED,
						     "%s is a crash dump, which has no table %s",
						     source->argument, relation->name),
				     "A running node, a snapshot and a core have it.");
	if (!bh_source_has(source, BH_HAS_NODE) && relation->needs & BH_NEED_STORES)
		return bh_error_hint(
			bh_error_create(BH_FAILED, "%s holds one process, and has no table %s",
					source->argument, relation->name),
			"The running node has it, and so has a snapshot that was taken without "
			"--process.");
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
	if (relation->scope == BH_IN_CONTENTS) {
		for (size_t i = 0; i < catalog->verdict.reading.tables.count; i++)
			BH_TRY(bh_list_contents(catalog, i, relation, slices));
	} else if (relation->scope != BH_IN_CATALOG) {
		BH_TRY(bh_catalog_read(catalog, bh_need_of(relation->scope)));
		BH_EACH(inspection, catalog->inspections)
			bh_list_inspection(inspection, relation, slices);
	} else if (relation->outer_stride) {
		bh_text outer;
		memcpy(&outer, list, sizeof(outer));
		for (size_t i = 0; i < outer.count; i++)
			add_slice(slices, relation,
				  outer.at + i * relation->outer_stride + relation->inner,
				  (struct bh_slice){.key = i + 1});
	} else {
		add_slice(slices, relation, list, (struct bh_slice){0});
	}
	return NULL;
}
