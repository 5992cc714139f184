#include "output/json/paste.h"

#include "paste/tables.h"

void bh_json_estimate(struct bh_json *json, const struct bh_estimate *estimate, size_t limit)
{
	// erlang:memory/0 is exact and a paste is not, so it gives none of these.
	json_t *vm = json_object();
	BH_EACH_COLUMN(column, &bh_vm_table)
		json_object_set_new(vm, column->key, json_null());
	bh_json_value(json, "rss_bytes", json_null());
	bh_json_count(json, "total_bytes", estimate->total_bytes);
	bh_json_count(json, "process_count", estimate->process_count);
	bh_json_value(json, "vm", vm);
	BH_JSON_ROWS(json, "ledger", pasted_line, estimate->ledger, 0);
	bh_json_count(json, "unexplained_bytes", estimate->unexplained_bytes);
	bh_json_count(json, "unscanned_bytes", estimate->unscanned_bytes);
	BH_JSON_ROWS(json, "allocators", pasted_allocator, estimate->allocators, limit);
	BH_JSON_ROWS(json, "allocations", pasted_allocation, estimate->rows, limit);
}
