#include "output/json/stores.h"

#include "base/utf8.h"

// Adds `kind`, `holder` in words, and `pid` or the table where they apply.
static json_t *with_owner(json_t *row, const struct bh_json *json, struct bh_reading *reading,
			  struct bh_owner owner)
{
	struct bh_json informed = *json;
	informed.reading = reading;
	json_object_update_new(row, bh_json_row(&informed, bh_owner_columns, &owner));
	return row;
}

void bh_json_ledger(struct bh_json *json, const struct bh_reading *reading)
{
	const struct bh_ledger *ledger = &reading->ledger;
	bh_json_value(json, "total_bytes", bh_json_number(ledger->total_bytes));
	if (bh_source_crash(reading->source))
		bh_json_value(json, "process_gap",
			      bh_json_row(json, bh_gap_columns, &reading->gap));
	bh_json_value(json, "vm", bh_json_row(json, bh_vm_columns, &reading->usage.vm));
	bh_json_rows(json, "ledger", bh_ledger_columns, ledger->rows, BH_LINES,
		     sizeof(*ledger->rows));
	bh_json_value(json, "unexplained_bytes", json_integer(ledger->unexplained_bytes));
}

static json_t *make_pin(const struct bh_json *json, void *context, size_t index)
{
	struct bh_reading *reading = context;
	const struct bh_pin *pin = &reading->usage.pins.at[index];
	return with_owner(bh_json_row(json, bh_pin_columns, pin), json, reading, pin->owner);
}

static json_t *make_resource(const struct bh_json *json, void *context, size_t index)
{
	struct bh_reading *reading = context;
	const struct bh_resource_row *resource = &reading->summaries.resources.at[index];
	json_t *row = bh_json_row(json, bh_resource_columns, resource);
	json_t *holders = json_array();
	BH_EACH(holder, resource->holders)
		json_array_append_new(holders, with_owner(json_pack("{s:o}", "count",
								    bh_json_number(holder->count)),
							  json, reading, holder->owner));
	json_object_set_new(row, "holders", holders);
	return row;
}

static json_t *make_library(const struct bh_json *json, void *context, size_t index)
{
	(void)json;
	const bh_strings *libraries = context;
	return bh_json_text(bh_bytes_of(libraries->at[index]));
}

void bh_json_memory(struct bh_json *json, struct bh_reading *reading, size_t limit)
{
	struct bh_usage *usage = &reading->usage;
	const struct bh_store_summaries *summaries = &reading->summaries;
	bh_json_value(json, "rss_bytes",
		      bh_json_number(reading->source->facts.rss_bytes == BH_UNKNOWN
					     ? BH_UNKNOWN
					     : reading->ledger.total_bytes));
	bh_json_ledger(json, reading);
	BH_JSON_ROWS(json, "allocators", bh_allocator_columns, usage->allocators, 0);
	BH_JSON_ROWS(json, "carriers", bh_carrier_columns, usage->carriers, limit);
	bh_json_list(json, "pins", bh_limited(usage->pins.count, limit), make_pin, reading);
	BH_JSON_ROWS(json, "unreached", bh_block_columns, usage->unreached, limit);
	BH_JSON_ROWS(json, "tags", bh_block_columns, usage->tagged, limit);
	bh_json_list(json, "libraries", usage->libraries.count, make_library, &usage->libraries);
	bh_json_value(json, "atoms", bh_json_row(json, bh_atom_columns, &summaries->atoms));
	BH_JSON_ROWS(json, "persistent_terms", bh_term_columns, summaries->terms, limit);
	BH_JSON_ROWS(json, "timers", bh_timer_columns, summaries->timers, limit);
	BH_JSON_ROWS(json, "ports", bh_port_columns, summaries->ports, limit);
	BH_JSON_ROWS(json, "connections", bh_connection_columns, reading->stores->connections, 0);
	bh_json_list(json, "resources", bh_limited(summaries->resources.count, limit),
		     make_resource, reading);
	BH_JSON_ROWS(json, "modules", bh_module_columns, summaries->modules, limit);
}

static json_t *make_binary(const struct bh_json *json, void *context, size_t index)
{
	struct bh_reading *reading = context;
	const struct bh_binary_row *binary = &reading->binaries.rows.at[index];
	json_t *row = bh_json_row(json, bh_binary_columns, binary);
	json_t *holders = json_array();
	BH_EACH(holder, binary->holders)
		json_array_append_new(
			holders, with_owner(bh_json_row(json, bh_binary_holder_columns, holder),
					    json, reading, holder->owner));
	json_object_set_new(row, "holders", holders);
	return row;
}

static json_t *make_sum(const struct bh_json *json, void *context, size_t index)
{
	struct bh_reading *reading = context;
	const struct bh_binary_sum *sum = &reading->binaries.sums.at[index];
	return with_owner(bh_json_row(json, bh_binary_sum_columns, sum), json, reading, sum->owner);
}

void bh_json_binaries(struct bh_json *json, struct bh_reading *reading)
{
	const struct bh_binaries *binaries = &reading->binaries;
	json_t *total = bh_json_row(json, bh_binary_sum_columns, &binaries->total);
	json_object_set_new(total, "unheld_count", bh_json_number(binaries->unheld_count));
	json_object_set_new(total, "unheld_bytes", bh_json_number(binaries->unheld_bytes));
	bh_json_value(json, "total", total);
	bh_json_list(json, "holders", bh_limited(binaries->sums.count, binaries->plan.limit),
		     make_sum, reading);
	bh_json_list(json, "binaries", binaries->rows.count, make_binary, reading);
}

void bh_json_tables(struct bh_json *json, const struct bh_reading *reading, size_t limit)
{
	bh_json_value(json, "table_count", bh_json_number(reading->stores->tables.count));
	BH_JSON_ROWS(json, "tables", bh_table_columns, reading->tables, limit);
	if (!reading->plan.table)
		return;
	const struct bh_contents *contents = reading->tables.at->contents;
	BH_JSON_ROWS(json, "rows", bh_row_shape_columns, contents->row_shapes, 0);
	BH_JSON_ROWS(json, "largest_rows", bh_large_row_columns, contents->largest, 0);
	BH_JSON_ROWS(json, "holders", bh_holder_columns, contents->detail.holders, 0);
	BH_JSON_ROWS(json, "shapes", bh_shape_columns, contents->detail.shapes, 0);
	BH_JSON_ROWS(json, "repeats", bh_repeat_columns, contents->repeats, 0);
	bh_json_value(json, "sampled_row_count", bh_json_number(contents->sampled_count));
}
