#include "top/tables.h"

#include "analysis/diagnosis/growth/changes.h"
#include "analysis/node/phrases.h"

static void say_rate(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	(void)spelling;
	const struct bh_meter_row *row = data;
	if (row->bytes_per_second)
		bh_text_add(out, bh_show_change(row->bytes_per_second).text);
}

static void say_count_rate(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	(void)spelling;
	const struct bh_meter_row *row = data;
	if (row->count_per_second == BH_NO_CHANGE)
		bh_text_add(out, "?");
	else if (row->count_per_second)
		bh_text_printf(out, "%c%s", row->count_per_second < 0 ? '-' : '+',
			       bh_show_count(bh_magnitude(row->count_per_second)).text);
}

static void say_meaning(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	const struct bh_meter_row *row = data;
	const struct bh_monitor *monitor = spelling->context;
	bh_text_add(out, bh_line_meaning(monitor->source, (enum bh_line)row->key));
}

#define ROW struct bh_monitored_total
static const struct bh_column top_node_columns[] = {
	BH_NAMED("rss_bytes", meter.now.bytes, BH_SIZE, "", BH_OR_NULL),
	BH_NAMED("growth_bytes_per_second", meter.bytes_per_second, BH_CHANGE, "", BH_OR_NULL),
};
BH_ROW_KIND(top_node, "The node, in [`top`](../guides/top.md#the-figures).");
#undef ROW

#define ROW struct bh_monitored_total
static const struct bh_column top_line_columns[] = {
	BH_COLUMN(name, BH_TEXT, "", BH_SHOWN(3, "LINE")),
	BH_NAMED("bytes", meter.now.bytes, BH_SIZE, "", BH_OR_NULL, BH_SHOWN(1, "RESIDENT"),
		 .sort = "memory"),
	BH_NAMED("growth_bytes_per_second", meter.bytes_per_second, BH_CHANGE, "", BH_OR_NULL,
		 BH_SHOWN(2, "GROWTH/s"), .least_width = 38, .say = say_rate, .sort = "growth"),
	BH_ONLY_TEXT(BH_TEXT, say_meaning, BH_SHOWN(4, "WHAT IT IS"), .least_width = 70),
};
BH_ROW_KIND(top_line, "A line of the ledger, in `top`.");
#undef ROW

#define ROW struct bh_monitored_total
static const struct bh_column top_allocator_columns[] = {
	BH_COLUMN(name, BH_TEXT, ""),
	BH_NAMED("block_bytes", meter.now.bytes, BH_SIZE, "", BH_OR_NULL),
	BH_NAMED("growth_bytes_per_second", meter.bytes_per_second, BH_CHANGE, "", BH_OR_NULL),
};
BH_ROW_KIND(top_allocator, "An allocator, in `top`.");
#undef ROW

static void say_name(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	const struct bh_monitored_process *row = data;
	if (row->name)
		bh_put_name(out, spelling->node, spelling->style, row->name);
	else if (row->label)
		bh_text_add(out, row->label);
	else
		bh_text_printf(out, "(%s)",
			       bh_monitor_group_name(spelling->context, row->group_key));
}

static void say_now(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	const struct bh_monitored_process *row = data;
	if (!row->current || !strcmp(row->status, "hibernating")) {
		bh_text_add(out, row->status);
		return;
	}
	bh_put_function(out, spelling->node, spelling->style, row->current);
	if (strcmp(row->status, "waiting") != 0)
		bh_text_printf(out, " (%s)", row->status);
}

#define ROW struct bh_monitored_process
static const struct bh_column top_process_columns[] = {
	BH_NAMED("pid", meter.key, BH_PID_TEXT, "", BH_SHOWN(7, "PID"), .least_width = 32),
	BH_COLUMN(name, BH_ATOM_TEXT, "", BH_OR_NULL, BH_SHOWN(8, "NAME"), .say = say_name),
	BH_COLUMN(label, BH_TEXT, "", BH_OR_NULL),
	BH_COLUMN(group, BH_TEXT, ""),
	BH_COLUMN(status, BH_TEXT, ""),
	BH_COLUMN(current, BH_FRAME, "where it is now, with no file or line", BH_OR_NULL,
		  BH_SHOWN(9, "NOW IN"), .least_width = 80, .say = say_now),
	BH_NAMED("size_bytes", meter.now.bytes, BH_SIZE, "", BH_OR_NULL, BH_SHOWN(1, "SIZE"),
		 .sort = "memory"),
	BH_NAMED("growth_bytes_per_second", meter.bytes_per_second, BH_CHANGE, "", BH_OR_NULL,
		 BH_SHOWN(2, "GROWTH/s"), .least_width = 44, .say = say_rate, .sort = "growth"),
	BH_COLUMN(heap_bytes, BH_SIZE, "", BH_OR_NULL, BH_SHOWN(3, "HEAP"), .least_width = 112),
	BH_NAMED("virtual_binary_bytes", binary_bytes, BH_SIZE, "", BH_OR_NULL,
		 BH_SHOWN(4, "BINARIES"), .least_width = 100, .sort = "binary"),
	BH_NAMED("message_count", meter.now.count, BH_NUMBER, "", BH_OR_NULL,
		 BH_SHOWN(5, "MESSAGES"), .least_width = 58, .sort = "messages"),
	BH_NAMED("messages_per_second", meter.count_per_second, BH_SIGNED, "", BH_OR_NULL,
		 BH_SHOWN(6, "MSGS/s"), .least_width = 130, .say = say_count_rate),
};
BH_ROW_KIND(top_process, "A process, in `top`.");
#undef ROW

static void say_group(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	const struct bh_meter_row *row = data;
	bh_text_add(out, bh_monitor_group_name(spelling->context, row->key));
}

#define ROW struct bh_monitored_group
static const struct bh_column top_group_columns[] = {
	BH_COLUMN(name, BH_TEXT, "", BH_OR_NULL, BH_SHOWN(8, "STARTED AS"), .say = say_group),
	BH_COLUMN(count, BH_NUMBER, "", BH_SHOWN(6, "COUNT"), .least_width = 32, .sort = "count"),
	BH_NAMED("pid", largest, BH_PID_TEXT, "the largest process", BH_OR_NULL,
		 BH_SHOWN(7, "LARGEST"), .least_width = 80),
	BH_NAMED("size_bytes", meter.now.bytes, BH_SIZE, "", BH_OR_NULL, BH_SHOWN(1, "SIZE"),
		 .sort = "memory"),
	BH_NAMED("growth_bytes_per_second", meter.bytes_per_second, BH_CHANGE, "", BH_OR_NULL,
		 BH_SHOWN(2, "GROWTH/s"), .least_width = 44, .say = say_rate, .sort = "growth"),
	BH_COLUMN(heap_bytes, BH_SIZE, "", BH_OR_NULL, BH_SHOWN(3, "HEAP"), .least_width = 112),
	BH_NAMED("virtual_binary_bytes", binary_bytes, BH_SIZE, "", BH_OR_NULL,
		 BH_SHOWN(4, "BINARIES"), .least_width = 100, .sort = "binary"),
	BH_NAMED("message_count", meter.now.count, BH_NUMBER, "", BH_OR_NULL,
		 BH_SHOWN(5, "MESSAGES"), .least_width = 64, .sort = "messages"),
	BH_NAMED("messages_per_second", meter.count_per_second, BH_SIGNED, "", BH_OR_NULL),
};
BH_ROW_KIND(top_group, "A group, in `top`.");
#undef ROW

static void say_owner(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	const struct bh_monitored_table *row = data;
	const struct bh_monitor *monitor = spelling->context;
	const void *owner = bh_meter_find(&monitor->views[BH_VIEW_PROCESSES], row->ets.owner);
	bh_text_printf(out, "%s ", bh_show_pid(spelling->node, row->ets.owner).text);
	if (owner)
		say_name(out, spelling, owner);
}

#define ROW struct bh_monitored_table
static const struct bh_column top_ets_columns[] = {
	BH_NAMED("name", ets.name, BH_ATOM_TEXT, "", BH_SHOWN(5, "NAME")),
	BH_NAMED("id", ets.id, BH_CHARS, "", BH_OR_NULL),
	BH_NAMED("owner", ets.owner, BH_PID_TEXT, "", BH_OR_NULL, BH_SHOWN(6, "OWNER"),
		 .least_width = 70, .say = say_owner),
	BH_NAMED("memory_bytes", meter.now.bytes, BH_SIZE, "", BH_OR_NULL, BH_SHOWN(1, "MEMORY"),
		 .sort = "memory"),
	BH_NAMED("growth_bytes_per_second", meter.bytes_per_second, BH_CHANGE, "", BH_OR_NULL,
		 BH_SHOWN(2, "GROWTH/s"), .least_width = 38, .say = say_rate, .sort = "growth"),
	BH_NAMED("row_count", meter.now.count, BH_NUMBER, "", BH_OR_NULL, BH_SHOWN(3, "ROWS"),
		 .least_width = 52, .sort = "count"),
	BH_NAMED("rows_per_second", meter.count_per_second, BH_SIGNED, "", BH_OR_NULL,
		 BH_SHOWN(4, "ROWS/s"), .least_width = 76, .say = say_count_rate),
};
BH_ROW_KIND(top_ets, "An ETS table, in `top`.");
#undef ROW

const struct bh_row_kind *bh_view_table(enum bh_monitor_view view)
{
	static const struct bh_row_kind *const kinds[BH_VIEWS] = {
		[BH_VIEW_LEDGER] = &bh_top_line_table,
		[BH_VIEW_PROCESSES] = &bh_top_process_table,
		[BH_VIEW_GROUPS] = &bh_top_group_table,
		[BH_VIEW_TABLES] = &bh_top_ets_table,
	};
	return kinds[view];
}

struct bh_spelling bh_monitor_spelling(const struct bh_monitor *monitor)
{
	return (struct bh_spelling){.node = bh_source_node(monitor->source),
				    .style = monitor->style,
				    .context = monitor};
}
