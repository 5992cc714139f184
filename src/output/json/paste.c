#include "output/json/paste.h"

#define ROW struct bh_allocation_row
static const struct bh_column allocation_columns[] = {
	BH_COLUMN(origin, BH_TEXT),
	BH_COLUMN(type, BH_TEXT),
	BH_COLUMN(block_count, BH_NUMBER),
	BH_COLUMN(meaning, BH_TEXT),
	{0},
};
#undef ROW

#define ROW struct bh_allocator_row
static const struct bh_column allocator_columns[] = {
	BH_COLUMN(name, BH_TEXT),
	BH_COLUMN(carrier_bytes, BH_NUMBER),
	BH_COLUMN(block_bytes, BH_NUMBER),
	BH_COLUMN(free_bytes, BH_NUMBER),
	BH_COLUMN(unscanned_bytes, BH_NUMBER),
	BH_COLUMN(carrier_count, BH_NUMBER),
	BH_COLUMN(pooled_count, BH_NUMBER),
	BH_COLUMN(block_count, BH_NUMBER),
	BH_COLUMN(meaning, BH_TEXT),
	{0},
};
#undef ROW

static json_t *with_ranges(json_t *object, const struct bh_estimate *estimate,
			   struct bh_blocks blocks)
{
	struct bh_bounds wide =
		bh_may_be_wide(estimate) ? blocks.wide : (struct bh_bounds){BH_UNKNOWN, BH_UNKNOWN};
	json_object_set_new(object, "bytes", bh_json_number(blocks.documented.bytes));
	json_object_set_new(object, "bytes_max", bh_json_number(blocks.documented.bytes_max));
	json_object_set_new(object, "wide_bytes", bh_json_number(wide.bytes));
	json_object_set_new(object, "wide_bytes_max", bh_json_number(wide.bytes_max));
	return object;
}

// erlang:memory/0 is exact and a paste is not, so it gives none of these.
static json_t *vm_value(void)
{
	json_t *object = json_object();
	for (const struct bh_column *column = bh_vm_columns; column->name; column++)
		json_object_set_new(object, column->name, json_null());
	return object;
}

void bh_json_estimate(struct bh_json *json, const struct bh_estimate *estimate, size_t limit)
{
	json_t *ledger = json_array();
	BH_EACH(line, estimate->ledger)
		json_array_append_new(ledger, with_ranges(json_pack("{s:s}", "name", line->name),
							  estimate, line->blocks));
	bh_json_value(json, "rss_bytes", json_null());
	bh_json_value(json, "total_bytes", bh_json_number(estimate->total_bytes));
	bh_json_value(json, "process_count", bh_json_number(estimate->process_count));
	bh_json_value(json, "vm", vm_value());
	bh_json_value(json, "ledger", ledger);
	bh_json_value(json, "unexplained_bytes", bh_json_number(estimate->unexplained_bytes));
	bh_json_value(json, "unscanned_bytes", bh_json_number(estimate->unscanned_bytes));
	BH_JSON_ROWS(json, "allocators", allocator_columns, estimate->allocators, limit);
	json_t *rows = json_array();
	for (size_t i = 0; i < bh_limited(estimate->rows.count, limit); i++) {
		const struct bh_allocation_row *row = &estimate->rows.at[i];
		json_array_append_new(rows, with_ranges(bh_json_row(json, allocation_columns, row),
							estimate, row->blocks));
	}
	bh_json_value(json, "allocations", rows);
}
