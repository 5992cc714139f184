#include "analysis/node/phrases.h"
#include "output/text/reports.h"

#include <time.h>

static void put_hold(bh_text *line, const char *what, uint64_t longest_ns, uint64_t total_ns)
{
	if (!longest_ns)
		return;
	bh_text_printf(line, "; %s for %s", what, bh_show_time(longest_ns).text);
	if (total_ns != longest_ns)
		bh_text_add(line, " at most");
	if (total_ns != longest_ns && total_ns != BH_UNKNOWN)
		bh_text_printf(line, ", %s in all", bh_show_time(total_ns).text);
}

void bh_report_heading(const struct bh_report *report)
{
	const struct bh_source *source = report->source;
	const struct bh_facts *facts = &source->facts;
	const char *redacted = facts->is_redacted ? "redacted " : "";
	BH_AUTO_TEXT bh_text line = {0};
	if (bh_is_distributed(source->node))
		bh_text_printf(&line, "%s, ",
			       bh_plain_name(source->node, report->style, source->node->name).at);
	if (bh_source_crash(source)) {
		bh_page_line(&report->page, BH_DIM, "%sOTP %u, %scrash dump of %s",
			     bh_text_string(&line), source->node->release, redacted,
			     bh_source_crash(source)->date);
		return;
	}
	bh_text_printf(&line, "pid %d, OTP %u", (int)facts->os_pid, source->node->release);
	char date[32];
	struct tm parts;
	time_t taken_at = (time_t)facts->taken_at;
	if (!bh_source_has(source, BH_HAS_PRESENT) && gmtime_r(&taken_at, &parts) &&
	    strftime(date, sizeof(date), "%Y-%m-%d %H:%M:%S", &parts))
		bh_text_printf(&line, ", %s%s of %s UTC", redacted, source->kind, date);
	if (!facts->pause_ns && !facts->parked_ns)
		bh_text_add(&line, "; read without a pause");
	put_hold(&line, "paused", facts->pause_ns, facts->paused_total_ns);
	put_hold(&line, "dirty schedulers held", facts->parked_ns, facts->parked_total_ns);
	bh_page_line(&report->page, BH_DIM, "%s", bh_text_string(&line));
}

void bh_report_section(const struct bh_report *report, const char *title)
{
	bh_page_line(&report->page, BH_PLAIN, "%s", "");
	bh_page_line(&report->page, BH_BOLD, "%s", title);
}

void bh_report_rest(const struct bh_report *report, uint64_t shown, uint64_t total)
{
	if (shown < total)
		bh_page_line(&report->page, BH_DIM, "  ... and %s more (--limit 0 shows all)",
			     bh_show_count(total - shown).text);
}

void bh_report_nodes(const struct bh_page *page, const bh_node_rows *rows)
{
	if (!rows->count) {
		bh_page_line(page, BH_PLAIN,
			     "No Erlang VM is running here. `beamheap --help` says what else can "
			     "be read.");
		bh_page_line(
			page, BH_PLAIN,
			"From a container, only those that share its pid namespace can be seen.");
		return;
	}
	struct bh_table table = {
		{">PID", "NODE", ">OTP", ">RESIDENT", ">PROCESSES", "USER", "NOTE"}};
	BH_EACH(row, *rows) {
		BH_AUTO_TEXT bh_text text = {0};
		bh_text_printf(&text, "%d", (int)row->os_pid);
		bh_table_take(&table, &text);
		bh_table_cell(&table, row->name ? row->name : "-");
		bh_table_count(&table, row->otp_release);
		bh_table_size(&table, row->rss_bytes);
		bh_table_count(&table, row->process_count);
		bh_table_cell(&table, row->user);
		if (row->inner_pid != BH_UNKNOWN)
			bh_text_printf(&text, "pid %d in its container%s", (int)row->inner_pid,
				       row->problem ? "; " : "");
		bh_text_add(&text, row->problem ? row->problem : "");
		bh_table_take(&table, &text);
	}
	bh_table_print(&table, page);
	bh_page_line(page, BH_PLAIN, "%s", "");
	bh_page_line(page, BH_PLAIN, "`beamheap %d` says where the memory of the first one is.",
		     (int)rows->at[0].os_pid);
}

static void size_cell(struct bh_table *table, uint64_t exact, uint64_t least)
{
	BH_AUTO_TEXT bh_text text = {0};
	bool has_bound = exact == BH_UNKNOWN && least;
	bh_text_printf(&text, "%s%s", has_bound ? ">" : "",
		       bh_show_size(has_bound ? least : exact).text);
	bh_table_take(table, &text);
}

static void print_total(const struct bh_report *report, const struct bh_process_table *processes)
{
	bh_report_heading(report);
	bh_page_line(
		&report->page, BH_BOLD, "%s %s %s%s", bh_show_count(processes->process_count).text,
		bh_plural(processes->process_count, "process takes", "processes take"),
		processes->is_exact ? "" : "at least ", bh_show_size(processes->memory_bytes).text);
}

void bh_report_processes(const struct bh_report *report, const struct bh_process_table *processes)
{
	struct bh_node *node = report->source->node;
	struct bh_table table = {{"PID", ">MEMORY", ">LIVE", ">MAILBOX", ">MESSAGES", ">BINARIES",
				  "NAME OR START", "NOW"}};
	size_t shown = bh_limited(processes->rows.count, report->limit);
	print_total(report, processes);
	for (const struct bh_process_row *row = processes->rows.at;
	     shown && row < processes->rows.at + shown; row++) {
		BH_AUTO_TEXT bh_text text = {0};
		bh_table_cell(&table, bh_show_pid(node, row->vitals.pid).text);
		size_cell(&table, row->vitals.memory_bytes, bh_least_bytes(&row->vitals));
		size_cell(&table, row->live_bytes, row->reached_bytes);
		size_cell(&table, row->mailbox_bytes, row->backlog_bytes);
		bh_table_count(&table, row->message_count);
		size_cell(&table, row->binary_bytes, bh_known(row->vitals.binary_bytes));
		if (row->vitals.name)
			bh_put_name(&text, node, report->style, row->vitals.name);
		else if (row->label)
			bh_text_add(&text, row->label);
		else
			bh_put_function(&text, node, report->style, row->origin);
		bh_table_take(&table, &text);
		if (row->vitals.current && row->vitals.status != BH_HIBERNATING)
			bh_put_function(&text, node, report->style, row->vitals.current);
		else
			bh_text_add(&text, row->unread ? row->unread : row->status);
		bh_table_take(&table, &text);
	}
	bh_table_print(&table, &report->page);
	bh_report_rest(report, shown, processes->process_count);
}

void bh_report_groups(const struct bh_report *report, const struct bh_process_table *processes,
		      const bh_group_rows *groups)
{
	struct bh_node *node = report->source->node;
	struct bh_table table = {{">COUNT", ">MEMORY", ">EACH", ">LIVE", ">MAILBOX", ">MESSAGES",
				  "LARGEST", "STARTED AS"}};
	size_t shown = bh_limited(groups->count, report->limit);
	print_total(report, processes);
	for (const struct bh_group_row *group = groups->at; shown && group < groups->at + shown;
	     group++) {
		BH_AUTO_TEXT bh_text text = {0};
		bh_table_count(&table, group->count);
		size_cell(&table, group->memory_bytes, group->least_bytes);
		size_cell(&table,
			  group->memory_bytes == BH_UNKNOWN ? BH_UNKNOWN
							    : group->memory_bytes / group->count,
			  group->least_bytes / group->count);
		bh_table_size(&table, group->live_bytes);
		bh_table_size(&table, group->mailbox_bytes);
		bh_table_count(&table, group->message_count);
		bh_table_cell(&table, bh_show_pid(node, group->largest).text);
		bh_put_function(&text, node, report->style, group->origin);
		if (group->behaviour)
			bh_text_printf(&text, " (%s)", group->behaviour);
		bh_table_take(&table, &text);
	}
	bh_table_print(&table, &report->page);
	bh_report_rest(report, shown, groups->count);
}
