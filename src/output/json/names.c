#include "output/json/names.h"

#include "output/sql/schema.h"
#include "paste/tables.h"
#include "top/tables.h"
#include "watch/summary/tables.h"

#define ADDRESS(name) &bh_##name##_table,
// clang-format off
static const struct bh_row_kind *const row_kinds[] = {
	BH_EACH_ROW_KIND(ADDRESS) BH_EACH_SQL_KIND(ADDRESS) BH_EACH_TOP_KIND(ADDRESS)
	BH_EACH_RECORDING_KIND(ADDRESS) BH_EACH_PASTE_KIND(ADDRESS)
};
// clang-format on

static const char *type_name(const struct bh_column *column)
{
	static const char *const cells[] = {[BH_INTEGER_CELL] = "number",
					    [BH_BOOLEAN_CELL] = "boolean",
					    [BH_REAL_CELL] = "number",
					    [BH_TEXT_CELL] = "text"};
	enum bh_column_type type = column->type;
	if (type == BH_TEXTS || type == BH_SENDERS)
		return "texts";
	return column->inner      ? column->inner->name
	       : type == BH_FRAME ? "site"
				  : cells[bh_cell_kind_of(type)];
}

static json_t *make_row_kind(const struct bh_spelling *spelling, void *context, size_t index)
{
	(void)spelling, (void)context;
	const struct bh_row_kind *kind = row_kinds[index];
	json_t *columns = json_array();
	BH_EACH_COLUMN(column, kind) {
		if (column->key)
			json_array_append_new(
				columns, json_pack("{s:s, s:s, s:b, s:b, s:s}", "key", column->key,
						   "type", type_name(column), "nullable",
						   column->may_be_null, "only_in_sql",
						   column->is_only_in_sql, "about", column->about));
	}
	return json_pack("{s:s, s:s, s:o}", "name", kind->name, "about", kind->about, "columns",
			 columns);
}

static json_t *make_relation(const struct bh_spelling *spelling, void *context, size_t index)
{
	(void)spelling, (void)context;
	const struct bh_relation *relation = &bh_relations[index];
	bh_fields fields = bh_fields_of(relation);
	json_t *keys = json_array();
	BH_EACH(field, fields) {
		if (field->base != BH_OF_ROW)
			json_array_append_new(keys, json_string(field->column.key));
	}
	free(fields.at);
	return json_pack("{s:s, s:s, s:o}", "name", relation->name, "rows", relation->kind->name,
			 "first_columns", keys);
}

void bh_json_names(struct bh_json *json)
{
	json_t *inputs = json_array();
	json_t *findings = json_array();
	for (enum bh_input_kind kind = 0; kind < BH_INPUT_KINDS; kind++)
		json_array_append_new(inputs, json_string(bh_input_names[kind].key));
	for (const struct bh_finding_kind *const *kind = bh_finding_kinds; *kind; kind++)
		json_array_append_new(findings, json_string((*kind)->name));
	bh_json_value(json, "sources", inputs);
	bh_json_value(json, "findings", findings);
	bh_json_list(json, "rows", BH_COUNT(row_kinds), make_row_kind, NULL);
	bh_json_list(json, "tables", bh_relation_count, make_relation, NULL);
}
