#include "output/json/monitor.h"

#include "base/clock.h"
#include "top/tables.h"

static json_t *list_view(struct bh_monitor *monitor, struct bh_selection selection, size_t limit)
{
	struct bh_spelling spelling = bh_monitor_spelling(monitor);
	json_t *list = json_array();
	bh_ids indexes = {0};
	bh_monitor_select(monitor, &selection, &indexes);
	indexes.count = bh_limited(indexes.count, limit);
	BH_EACH(index, indexes) {
		void *row = bh_meter_at(&monitor->views[selection.view], *index);
		if (selection.view == BH_VIEW_PROCESSES)
			bh_monitor_glance(monitor, row);
		json_array_append_new(list,
				      bh_json_row(&spelling, bh_view_table(selection.view), row));
	}
	free(indexes.at);
	return list;
}

json_t *bh_json_monitor(struct bh_monitor *monitor, enum bh_order_key key, size_t limit)
{
	static const char *const lists[BH_VIEWS] = {[BH_VIEW_PROCESSES] = "processes",
						    [BH_VIEW_GROUPS] = "groups",
						    [BH_VIEW_TABLES] = "tables"};
	const struct bh_meter *views = monitor->views;
	const struct bh_meter *lines = &views[BH_VIEW_LEDGER];
	const struct bh_spelling spelling = bh_monitor_spelling(monitor);
	struct bh_description about = bh_describe_source(monitor->source, monitor->style);
	json_t *object = json_pack("{s:o, s:o}", "warnings",
				   json_pack(monitor->has_all_tables ? "[]" : "[s]",
					     "some ETS tables may be missing: their list kept "
					     "changing while it was read"),
				   "source", bh_json_row(&spelling, &bh_source_table, &about));
	json_object_update_new(
		object, bh_json_row(&spelling, &bh_top_node_table, monitor->resident.rows.at));
	bh_json_set(object, "over_ms", views[BH_VIEW_PROCESSES].window_ns / BH_MS);
	bh_json_set(object, "process_count", views[BH_VIEW_PROCESSES].rows.count);
	bh_json_set(object, "table_count", views[BH_VIEW_TABLES].rows.count);
	for (enum bh_monitor_view view = BH_VIEW_PROCESSES; view < BH_VIEWS; view++)
		json_object_set_new(
			object, lists[view],
			list_view(monitor, (struct bh_selection){.view = view, .key = key}, limit));
	json_object_set_new(object, "allocators",
			    BH_JSON_ARRAY(&spelling, top_allocator, monitor->allocators.rows, 0));
	json_object_set_new(object, "ledger",
			    lines->reading_count
				    ? BH_JSON_ARRAY(&spelling, top_line, lines->rows, 0)
				    : json_null());
	json_object_set_new(object, "unexplained_bytes",
			    lines->reading_count ? json_integer(monitor->ledger.unexplained_bytes)
						 : json_null());
	bh_json_set(object, "ledger_age_ms",
		    lines->reading_count ? (bh_now_ns() - monitor->ledger.taken_ns) / BH_MS
					 : BH_UNKNOWN);
	return object;
}
