#include "output/text/monitor.h"

#include "analysis/node/phrases.h"
#include "base/clock.h"
#include "top/tables.h"

#include <time.h>

void bh_tabulate_monitor(struct bh_table *table, struct bh_monitor *monitor,
			 enum bh_monitor_view view, const uint32_t *indexes, size_t count,
			 unsigned width)
{
	struct bh_spelling spelling = bh_monitor_spelling(monitor);
	bh_table_init(table, bh_view_table(view), width);
	for (size_t i = 0; i < count; i++) {
		void *row = bh_meter_at(&monitor->views[view], indexes[i]);
		if (view == BH_VIEW_PROCESSES)
			bh_monitor_glance(monitor, row);
		bh_table_add(table, &spelling, row);
	}
}

static void say_rate(bh_text *out, const struct bh_meter_row *row)
{
	if (row->bytes_per_second && row->bytes_per_second != BH_NO_CHANGE)
		bh_text_printf(out, " (%s/s)", bh_show_change(row->bytes_per_second).text);
}

void bh_say_monitored_node(bh_text *out, const struct bh_monitor *monitor)
{
	const struct bh_source *source = monitor->source;
	const struct bh_meter_row *resident = bh_meter_find(&monitor->resident, 0);
	if (bh_is_distributed(bh_source_node(source)))
		bh_text_printf(out, "%s, ",
			       bh_plain_name(bh_source_node(source), monitor->style,
					     bh_source_node(source)->name)
				       .at);
	bh_text_printf(out, "pid %d", (int)bh_source_facts(source)->os_pid);
	if (!resident)
		return;
	bh_text_printf(out, ": %s resident", bh_show_size(resident->now.bytes).text);
	say_rate(out, resident);
	bh_text_printf(
		out, "; %s, %s%s",
		bh_show_many(monitor->views[BH_VIEW_PROCESSES].rows.count, "process", "processes")
			.text,
		bh_show_many(monitor->views[BH_VIEW_TABLES].rows.count, "table", "tables").text,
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
	if (localtime_r(&(time_t){(time_t)bh_source_facts(monitor->source)->taken_at}, &parts))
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
		bh_monitor_select(monitor,
				  &(struct bh_selection){.view = views[i], .key = selection->key},
				  &indexes);
		if (!indexes.count)
			continue;
		bh_page_line(page, BH_PLAIN, "%s", "");
		bh_tabulate_monitor(&table, monitor, views[i], indexes.at,
				    bh_limited(indexes.count, is_ledger ? 0 : limit), UINT_MAX);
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
