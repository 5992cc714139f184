#include "output/json/diff.h"

#include "tables/changes.h"

void bh_json_diff(struct bh_json *json, const struct bh_description *old,
		  const struct bh_diff *diff, size_t limit)
{
	bh_json_object(json, "old_source", &bh_source_table, old);
	bh_json_value(json, "same_run",
		      diff->is_same_run == BH_MAYBE ? json_null()
						    : json_boolean(diff->is_same_run));
	bh_json_count(json, "over_ms",
		      diff->elapsed_ns == BH_UNKNOWN ? BH_UNKNOWN : diff->elapsed_ns / BH_MS);
	bh_json_string(json, "basis", diff->basis);
	json_auto_t *total = bh_json_row(&json->spelling, &bh_total_change_table, &diff->total);
	const char *key = NULL;
	json_t *value = NULL;
	json_object_foreach(total, key, value)
		bh_json_value(json, key, json_incref(value));
	BH_JSON_ROWS(json, "findings", finding, diff->findings, limit);
	BH_JSON_ROWS(json, "ledger", line_change, diff->ledger, 0);
	for (const struct bh_change_list *list = bh_change_lists; list->key; list++) {
		const bh_changes *changes = bh_changes_in(diff, list);
		bh_json_rows(json, list->key, list->kind, changes->at,
			     bh_limited(changes->count, limit));
	}
}
