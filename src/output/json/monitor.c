#include "output/text/monitor.h"
#include "base/clock.h"
#include "base/utf8.h"

#define LEVEL(key)                                                                                 \
	BH_NAMED(key, BH_NUMBER, meter.now.bytes),                                                 \
		BH_NAMED("growth_bytes_per_second", BH_SIGNED, meter.bytes_per_second)
#define COUNT(key, rate)                                                                           \
	BH_NAMED(key, BH_NUMBER, meter.now.count), BH_NAMED(rate, BH_SIGNED, meter.count_per_second)
#define OF_PROCESSES                                                                               \
	LEVEL("size_bytes"), BH_NAMED("heap_bytes", BH_NUMBER, heap_bytes),                        \
		BH_NAMED("virtual_binary_bytes", BH_NUMBER, binary_bytes),                         \
		COUNT("message_count", "messages_per_second")

#define ROW struct bh_monitored_process
static const struct bh_column process_columns[] = {
	BH_NAMED("pid", BH_PID_TEXT, meter.key),
	BH_NAMED("name", BH_ATOM_TEXT, name),
	BH_NAMED("label", BH_TEXT, label),
	BH_NAMED("status", BH_TEXT, status),
	BH_NAMED("current", BH_FRAME, current),
	OF_PROCESSES,
	{0},
};
#undef ROW

#define ROW struct bh_monitored_group
static const struct bh_column group_columns[] = {
	BH_NAMED("name", BH_TEXT, name),
	BH_NAMED("count", BH_NUMBER, count),
	BH_NAMED("pid", BH_PID_TEXT, largest),
	OF_PROCESSES,
	{0},
};
#undef ROW

#define ROW struct bh_monitored_table
static const struct bh_column table_columns[] = {
	BH_NAMED("name", BH_ATOM_TEXT, ets.name),  BH_NAMED("id", BH_CHARS, ets.id),
	BH_NAMED("owner", BH_PID_TEXT, ets.owner), LEVEL("memory_bytes"),
	COUNT("row_count", "rows_per_second"),     {0},
};
#undef ROW

#define ROW struct bh_monitored_total
static const struct bh_column line_columns[] = {
	BH_NAMED("name", BH_TEXT, name), LEVEL("bytes"), {0}};
static const struct bh_column allocator_columns[] = {
	BH_NAMED("name", BH_TEXT, name), LEVEL("block_bytes"), {0}};
static const struct bh_column resident_columns[] = {LEVEL("rss_bytes"), {0}};
#undef ROW

static json_t *list_all(const struct bh_json *json, const struct bh_meter *meter,
			const struct bh_column *columns)
{
	json_t *list = json_array();
	for (size_t i = 0; i < meter->rows.count; i++)
		json_array_append_new(list, bh_json_row(json, columns, bh_meter_at(meter, i)));
	return list;
}

static json_t *list_view(const struct bh_json *json, struct bh_monitor *monitor,
			 const struct bh_selection *selection, const struct bh_column *columns,
			 size_t limit)
{
	json_t *list = json_array();
	bh_ids indexes = {0};
	bh_monitor_select(monitor, selection, &indexes);
	indexes.count = bh_limited(indexes.count, limit);
	BH_EACH(index, indexes) {
		void *row = bh_meter_at(&monitor->views[selection->view], *index);
		struct bh_monitored_process *process =
			selection->view == BH_VIEW_PROCESSES ? row : NULL;
		if (process)
			bh_monitor_glance(monitor, process);
		json_t *object = bh_json_row(json, columns, row);
		if (process)
			json_object_set_new(object, "group",
					    bh_json_text(bh_bytes_of(bh_monitor_group_name(
						    monitor, process->group_key))));
		json_array_append_new(list, object);
	}
	free(indexes.at);
	return list;
}

json_t *bh_json_monitor(struct bh_monitor *monitor, enum bh_order_key key, size_t limit)
{
	const struct bh_source *source = &monitor->live->source;
	const struct bh_meter *views = monitor->views;
	const struct bh_json *json =
		&(struct bh_json){.node = source->node, .style = monitor->style};
	bool has_ledger = views[BH_VIEW_LEDGER].reading_count;
	json_t *object = json_pack("{s:o, s:o}", "warnings",
				   json_pack(monitor->has_all_tables ? "[]" : "[s]",
					     "some ETS tables may be missing: their list kept "
					     "changing while it was read"),
				   "source", bh_json_source(json, source));
	json_object_update_new(
		object, bh_json_row(json, resident_columns, bh_meter_at(&monitor->resident, 0)));
	json_object_update_new(
		object,
		json_pack(
			"{s:I, s:I, s:I, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "over_ms",
			(json_int_t)(views[BH_VIEW_PROCESSES].window_ns / BH_MS), "process_count",
			(json_int_t)views[BH_VIEW_PROCESSES].rows.count, "table_count",
			(json_int_t)views[BH_VIEW_TABLES].rows.count, "processes",
			list_view(json, monitor, &(struct bh_selection){BH_VIEW_PROCESSES, key},
				  process_columns, limit),
			"groups",
			list_view(json, monitor, &(struct bh_selection){BH_VIEW_GROUPS, key},
				  group_columns, limit),
			"tables",
			list_view(json, monitor, &(struct bh_selection){BH_VIEW_TABLES, key},
				  table_columns, limit),
			"allocators", list_all(json, &monitor->allocators, allocator_columns),
			"ledger",
			has_ledger ? list_all(json, &views[BH_VIEW_LEDGER], line_columns)
				   : json_null(),
			"unexplained_bytes",
			has_ledger ? json_integer(monitor->ledger.unexplained_bytes) : json_null(),
			"ledger_age_ms",
			bh_json_number(has_ledger ? (bh_now_ns() - monitor->ledger.taken_ns) / BH_MS
						  : BH_UNKNOWN)));
	return object;
}
