#include "output/json/stores.h"

// Adds `kind`, `holder` in words, and `pid` or the table where they apply.
void bh_json_ledger(struct bh_json *json, const struct bh_reading *reading)
{
	const struct bh_ledger *ledger = &reading->ledger;
	bh_json_count(json, "total_bytes", ledger->total_bytes);
	if (bh_source_has(reading->source, BH_HAS_CRASH))
		bh_json_object(json, "process_gap", &bh_process_gap_table, &reading->gap);
	bh_json_object(json, "vm", &bh_vm_table, &reading->usage.vm);
	bh_json_rows(json, "ledger", &bh_line_table, ledger->rows, BH_LINES);
	bh_json_value(json, "unexplained_bytes", json_integer(ledger->unexplained_bytes));
}

void bh_json_memory(struct bh_json *json, struct bh_reading *reading, size_t limit)
{
	struct bh_usage *usage = &reading->usage;
	json->spelling.reading = reading;
	const struct bh_store_summaries *summaries = &reading->summaries;
	bh_json_count(json, "rss_bytes",
		      bh_source_facts(reading->source)->rss_bytes == BH_UNKNOWN
			      ? BH_UNKNOWN
			      : reading->ledger.total_bytes);
	bh_json_ledger(json, reading);
	BH_JSON_ROWS(json, "allocators", allocator, usage->allocators, 0);
	BH_JSON_ROWS(json, "carriers", carrier, usage->carriers, limit);
	BH_JSON_ROWS(json, "pins", pin, usage->pins, limit);
	BH_JSON_ROWS(json, "unreached", blocks, usage->unreached, limit);
	BH_JSON_ROWS(json, "tags", blocks, usage->tagged, limit);
	bh_json_value(json, "libraries", bh_strings_to_json(&usage->libraries));
	bh_json_object(json, "atoms", &bh_atoms_table, &summaries->atoms);
	BH_JSON_ROWS(json, "persistent_terms", persistent_term, summaries->terms, limit);
	BH_JSON_ROWS(json, "timers", timer, summaries->timers, limit);
	BH_JSON_ROWS(json, "ports", port, summaries->ports, limit);
	BH_JSON_ROWS(json, "connections", connection, reading->stores->connections, 0);
	BH_JSON_ROWS(json, "resources", resource, summaries->resources, limit);
	BH_JSON_ROWS(json, "modules", module, summaries->modules, limit);
}

void bh_json_binaries(struct bh_json *json, struct bh_reading *reading)
{
	const struct bh_binaries *binaries = &reading->binaries;
	json->spelling.reading = reading;
	json_t *total = bh_json_row(&json->spelling, &bh_binary_total_table, &binaries->total);
	bh_json_set(total, "unheld_count", binaries->unheld_count);
	bh_json_set(total, "unheld_bytes", binaries->unheld_bytes);
	bh_json_value(json, "total", total);
	BH_JSON_ROWS(json, "holders", binary_owner, binaries->sums, binaries->plan.limit);
	BH_JSON_ROWS(json, "binaries", binary, binaries->rows, 0);
}

void bh_json_tables(struct bh_json *json, const struct bh_reading *reading, size_t limit)
{
	bh_json_count(json, "table_count", reading->stores->tables.count);
	BH_JSON_ROWS(json, "tables", ets, reading->tables, limit);
	if (!reading->plan.table)
		return;
	const struct bh_contents *contents = reading->tables.at->contents;
	BH_JSON_ROWS(json, "rows", row_shape, contents->row_shapes, 0);
	BH_JSON_ROWS(json, "largest_rows", large_row, contents->largest, 0);
	BH_JSON_ROWS(json, "holders", holder, contents->detail.holders, 0);
	BH_JSON_ROWS(json, "shapes", shape, contents->detail.shapes, 0);
	BH_JSON_ROWS(json, "repeats", repeat, contents->repeats, 0);
	bh_json_count(json, "sampled_row_count", contents->sampled_count);
}
