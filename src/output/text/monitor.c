#include "output/text/monitor.h"

#include "analysis/node/phrases.h"
#include "base/clock.h"
#include "output/text/reports.h"

#include <time.h>

#define WIDEST UINT32_MAX

enum cell {
	END,
	SIZE,
	RATE,
	COUNT, // messages or rows
	COUNT_RATE,
	HEAP,
	BINARIES,
	MEMBERS,
	PID,
	NAME,
	PLACE, // where a process stands, a table's owner, or what a line is
};

static const struct column {
	enum cell cell;
	const char *heading;
	unsigned least_width; // of a window that has it
} columns[BH_VIEWS][PLACE + 1] = {
	[BH_VIEW_LEDGER] = {{SIZE, ">RESIDENT"},
			    {RATE, ">GROWTH/s", 38},
			    {NAME, "LINE"},
			    {PLACE, "WHAT IT IS", 70}},
	[BH_VIEW_PROCESSES] = {{SIZE, ">SIZE"},
			       {RATE, ">GROWTH/s", 44},
			       {HEAP, ">HEAP", 112},
			       {BINARIES, ">BINARIES", 100},
			       {COUNT, ">MESSAGES", 58},
			       {COUNT_RATE, ">MSGS/s", 130},
			       {PID, "PID", 32},
			       {NAME, "NAME"},
			       {PLACE, "NOW IN", 80}},
	[BH_VIEW_GROUPS] = {{SIZE, ">SIZE"},
			    {RATE, ">GROWTH/s", 44},
			    {HEAP, ">HEAP", 112},
			    {BINARIES, ">BINARIES", 100},
			    {COUNT, ">MESSAGES", 64},
			    {MEMBERS, ">COUNT", 32},
			    {PID, "LARGEST", 80},
			    {NAME, "STARTED AS"}},
	[BH_VIEW_TABLES] = {{SIZE, ">MEMORY"},
			    {RATE, ">GROWTH/s", 38},
			    {COUNT, ">ROWS", 52},
			    {COUNT_RATE, ">ROWS/s", 76},
			    {NAME, "NAME"},
			    {PLACE, "OWNER", 70}},
};

static void put_process_name(bh_text *out, const struct bh_monitor *monitor, bh_term pid)
{
	const struct bh_monitored_process *process =
		bh_meter_find(&monitor->views[BH_VIEW_PROCESSES], pid);
	if (process && process->name)
		bh_put_name(out, monitor->live->source.node, monitor->style, process->name);
	else if (process && process->label)
		bh_text_add(out, process->label);
	else if (process)
		bh_text_printf(out, "(%s)", bh_monitor_group_name(monitor, process->group_key));
}

static void put_words(bh_text *out, const struct bh_monitor *monitor, enum bh_monitor_view view,
		      bool is_name, const struct bh_meter_row *row)
{
	struct bh_source *source = &monitor->live->source;
	const struct bh_monitored_process *process = (const void *)row;
	const struct bh_monitored_table *table = (const void *)row;
	if (view == BH_VIEW_LEDGER) {
		bh_text_add(out, is_name ? bh_line_name((enum bh_line)row->key)
					 : bh_line_meaning(source, (enum bh_line)row->key));
	} else if (view == BH_VIEW_GROUPS) {
		bh_text_add(out, bh_monitor_group_name(monitor, row->key));
	} else if (view == BH_VIEW_TABLES && is_name) {
		bh_put_name(out, source->node, monitor->style, table->ets.name);
	} else if (view == BH_VIEW_TABLES) {
		bh_text_printf(out, "%s ", bh_show_pid(source->node, table->ets.owner).text);
		put_process_name(out, monitor, table->ets.owner);
	} else if (is_name) {
		put_process_name(out, monitor, row->key);
	} else if (process->current && strcmp(process->status, "hibernating") != 0) {
		bh_put_function(out, source->node, monitor->style, process->current);
		if (strcmp(process->status, "waiting") != 0)
			bh_text_printf(out, " (%s)", process->status);
	} else {
		bh_text_add(out, process->status);
	}
}

static struct bh_figure show_count_change(int64_t change)
{
	struct bh_figure figure = {"?"};
	if (change != BH_NO_CHANGE)
		snprintf(figure.text, sizeof(figure.text), "%c%.30s", change < 0 ? '-' : '+',
			 bh_show_count(bh_magnitude(change)).text);
	return figure;
}

static struct bh_figure figure_of(const struct bh_monitor *monitor, bool is_group, enum cell cell,
				  const struct bh_meter_row *row)
{
	const struct bh_monitored_process *process = (const void *)row;
	const struct bh_monitored_group *group = (const void *)row;
	const struct bh_figure none = {""};
	switch (cell) {
	case SIZE:
		return bh_show_size(row->now.bytes);
	case RATE:
		return row->bytes_per_second ? bh_show_change(row->bytes_per_second) : none;
	case COUNT:
		return bh_show_count(row->now.count);
	case COUNT_RATE:
		return row->count_per_second ? show_count_change(row->count_per_second) : none;
	case HEAP:
		return bh_show_size(is_group ? group->heap_bytes : process->heap_bytes);
	case BINARIES:
		return bh_show_size(is_group ? group->binary_bytes : process->binary_bytes);
	case MEMBERS:
		return bh_show_count(group->count);
	default:
		return bh_show_pid(monitor->live->source.node,
				   is_group ? group->largest : row->key);
	}
}

void bh_tabulate_monitor(struct bh_table *table, struct bh_monitor *monitor,
			 enum bh_monitor_view view, const uint32_t *indexes, size_t count,
			 unsigned width)
{
	BH_AUTO_TEXT bh_text text = {0};
	size_t shown = 0;
	*table = (struct bh_table){0};
	for (const struct column *column = columns[view]; column->cell; column++) {
		if (width >= column->least_width)
			table->headings[shown++] = column->heading;
	}
	for (size_t i = 0; i < count; i++) {
		void *row = bh_meter_at(&monitor->views[view], indexes[i]);
		if (view == BH_VIEW_PROCESSES)
			bh_monitor_glance(monitor, row);
		for (const struct column *column = columns[view]; column->cell; column++) {
			if (width < column->least_width)
				continue;
			if (column->cell >= NAME)
				put_words(&text, monitor, view, column->cell == NAME, row);
			else
				bh_text_add(&text, figure_of(monitor, view == BH_VIEW_GROUPS,
							     column->cell, row)
							   .text);
			bh_table_take(table, &text);
		}
	}
}

static void say_rate(bh_text *out, const struct bh_meter_row *row)
{
	if (row->bytes_per_second && row->bytes_per_second != BH_NO_CHANGE)
		bh_text_printf(out, " (%s/s)", bh_show_change(row->bytes_per_second).text);
}

void bh_say_monitored_node(bh_text *out, const struct bh_monitor *monitor)
{
	const struct bh_source *source = &monitor->live->source;
	const struct bh_meter_row *resident = bh_meter_find(&monitor->resident, 0);
	if (bh_is_distributed(source->node))
		bh_text_printf(out, "%s, ",
			       bh_plain_name(source->node, monitor->style, source->node->name).at);
	bh_text_printf(out, "pid %d", (int)source->facts.os_pid);
	if (!resident)
		return;
	bh_text_printf(out, ": %s resident", bh_show_size(resident->now.bytes).text);
	say_rate(out, resident);
	bh_text_printf(
		out, "; %s %s, %s %s%s",
		bh_show_count(monitor->views[BH_VIEW_PROCESSES].rows.count).text,
		bh_plural(monitor->views[BH_VIEW_PROCESSES].rows.count, "process", "processes"),
		bh_show_count(monitor->views[BH_VIEW_TABLES].rows.count).text,
		bh_plural(monitor->views[BH_VIEW_TABLES].rows.count, "table", "tables"),
		monitor->has_all_tables ? "" : " (some may be missing)");
}

void bh_say_monitored_blocks(bh_text *out, const struct bh_monitor *monitor)
{
	static const char *const names[][2] = {{"eheap_alloc", "heaps"},
					       {"binary_alloc", "binaries"},
					       {"ets_alloc", "tables"},
					       {"driver_alloc", "drivers and NIFs"}};
	const char *lead = "allocated: ";
	for (size_t k = 0; k < BH_COUNT(names); k++) {
		for (size_t i = 0; i < monitor->allocators.rows.count; i++) {
			const struct bh_monitored_total *row = bh_meter_at(&monitor->allocators, i);
			if (strcmp(row->name, names[k][0]) != 0)
				continue;
			bh_text_printf(out, "%s%s %s", lead, names[k][1],
				       bh_show_size(row->meter.now.bytes).text);
			say_rate(out, &row->meter);
			lead = ", ";
		}
	}
}

void bh_say_monitored_ledger(bh_text *out, const struct bh_monitor *monitor)
{
	const struct bh_ledger_sample *ledger = &monitor->ledger;
	bh_text_printf(
		out, "%s resident %s ago, %s of it unexplained",
		bh_show_size(ledger->total_bytes).text,
		bh_show_span(bh_now_ns() - ledger->taken_ns).text,
		&bh_show_change(ledger->unexplained_bytes).text[ledger->unexplained_bytes > 0]);
}

void bh_report_monitor(const struct bh_page *page, struct bh_monitor *monitor,
		       const struct bh_selection *selection, size_t limit)
{
	const enum bh_monitor_view views[] = {selection->view, BH_VIEW_TABLES, BH_VIEW_LEDGER};
	BH_AUTO_TEXT bh_text line = {0};
	char clock[16] = "";
	struct tm parts;
	if (localtime_r(&(time_t){(time_t)monitor->live->source.facts.taken_at}, &parts))
		strftime(clock, sizeof(clock), "%H:%M:%S", &parts);
	bh_say_monitored_node(&line, monitor);
	bh_page_line(page, BH_BOLD, "%s %s", clock, bh_text_string(&line));
	line.count = 0;
	bh_say_monitored_blocks(&line, monitor);
	bh_page_line(page, BH_PLAIN, "%s", bh_text_string(&line));
	bh_ids indexes = {0};
	for (size_t i = 0; i < BH_COUNT(views); i++) {
		struct bh_table table;
		bool is_ledger = views[i] == BH_VIEW_LEDGER;
		bh_monitor_select(monitor, &(struct bh_selection){views[i], selection->key},
				  &indexes);
		if (!indexes.count)
			continue;
		bh_page_line(page, BH_PLAIN, "%s", "");
		bh_tabulate_monitor(&table, monitor, views[i], indexes.at,
				    bh_limited(indexes.count, is_ledger ? 0 : limit), WIDEST);
		bh_table_print(&table, page);
		if (!is_ledger)
			continue;
		line.count = 0;
		bh_say_monitored_ledger(&line, monitor);
		bh_page_line(page, BH_DIM, "  %s", bh_text_string(&line));
	}
	bh_page_line(page, BH_PLAIN, "%s", "");
	free(indexes.at);
}
