// Lists of nodes, processes and groups.
#include "output/text/reports.h"

#include <time.h>

void bh_report_nodes(const struct bh_report *report, const bh_node_rows *rows)
{
	const struct bh_page *page = &report->page;
	if (!rows->count) {
		bh_page_line(page, BH_PLAIN,
			     "No Erlang VM is running here. `beamheap --help` says what else can "
			     "be read.");
		bh_page_line(
			page, BH_PLAIN,
			"From a container, only those that share its pid namespace can be seen.");
		return;
	}
	BH_REPORT_CHOSEN(report, NULL, node, *rows, 0);
	bh_page_line(page, BH_PLAIN, "%s", "");
	bh_page_line(page, BH_PLAIN, "`beamheap %d` says where the memory of the first one is.",
		     (int)rows->at[0].os_pid);
}

static void print_total(const struct bh_report *report, const struct bh_process_table *processes)
{
	bh_report_heading(report);
	bh_page_line(&report->page, BH_BOLD, "%s %s%s",
		     bh_show_many(processes->process_count, "process takes", "processes take").text,
		     processes->is_exact ? "" : "at least ",
		     bh_show_size(processes->memory_bytes).text);
}

void bh_report_processes(const struct bh_report *report, const struct bh_process_table *processes)
{
	print_total(report, processes);
	bh_report_rows(report, NULL, &bh_process_table, processes->rows.at,
		       bh_limited(processes->rows.count, report->limit), processes->process_count);
}

void bh_report_groups(const struct bh_report *report, const struct bh_process_table *processes,
		      const bh_group_rows *groups)
{
	print_total(report, processes);
	BH_REPORT_ROWS(report, NULL, group, *groups);
}
