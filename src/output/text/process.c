#include "analysis/node/phrases.h"
#include "output/text/holders.h"
#include "output/text/reports.h"
#include "output/text/stack.h"

static void add_part(bh_text *line, uint64_t bytes, const char *name, bool *is_first)
{
	if (!bytes)
		return;
	bh_text_printf(line, "%s%s %s", *is_first ? " = " : " + ", bh_show_size(bytes).text, name);
	*is_first = false;
}

static void print_sizes(const struct bh_report *report, const struct bh_process_row *row)
{
	const struct bh_vitals *vitals = &row->vitals;
	BH_AUTO_TEXT bh_text line = {0};
	bh_text_printf(&line, "%s%s", vitals->memory_bytes == BH_UNKNOWN ? "at least " : "",
		       bh_show_size(bh_least_bytes(vitals)).text);
	if (row->mailbox_bytes != BH_UNKNOWN && bh_has_terms(vitals)) {
		uint64_t heap_and_queue = vitals->heap_bytes + vitals->queue_bytes;
		bool is_first = true;
		add_part(&line, row->reached_bytes, "live", &is_first);
		add_part(&line, vitals->stack_bytes, "stack", &is_first);
		add_part(&line, row->backlog_bytes, "messages", &is_first);
		add_part(&line,
			 bh_less(heap_and_queue,
				 row->reached_bytes + vitals->stack_bytes + row->backlog_bytes),
			 row->live_bytes == BH_UNKNOWN ? "unknown" : "garbage and spare",
			 &is_first);
		add_part(&line, vitals->ties.bytes, "links and monitors", &is_first);
		add_part(&line, bh_less(vitals->memory_bytes, heap_and_queue + vitals->ties.bytes),
			 "overhead", &is_first);
	}
	bh_page_prose(&report->page, "memory    ", bh_text_string(&line));
	if (row->binary_bytes == BH_UNKNOWN && bh_has_terms(vitals))
		bh_page_line(&report->page, BH_PLAIN,
			     "binaries  unknown; %s could be found, and it refers to more",
			     bh_show_size(bh_known(vitals->binary_bytes)).text);
	else if (bh_known(row->binary_bytes) && bh_has_terms(vitals))
		bh_page_line(&report->page, BH_PLAIN,
			     "binaries  %s more off the heap, of which %s is live and held by %s",
			     bh_show_size(row->binary_bytes).text,
			     bh_show_size(row->own_binary_bytes + row->backlog_binary_bytes).text,
			     bh_source_has(report->source, BH_HAS_HEAPS)
				     ? "nothing else"
				     : "no other process; a table may hold it too");
	else if (bh_known(row->binary_bytes))
		bh_page_line(&report->page, BH_PLAIN, "binaries  %s more off the heap",
			     bh_show_size(row->binary_bytes).text);
	if (bh_known(row->link_count) + bh_known(row->monitor_count) +
	    bh_known(row->monitored_by_count))
		bh_page_line(&report->page, BH_PLAIN,
			     "links     %s; it has set %s, and others %s on it",
			     bh_show_count(row->link_count).text,
			     bh_show_many(row->monitor_count, "monitor", "monitors").text,
			     bh_show_count(row->monitored_by_count).text);
	if (!bh_has_terms(vitals) && bh_known(row->message_count))
		bh_page_line(&report->page, BH_PLAIN, "messages  %s",
			     bh_show_count(row->message_count).text);
	if (vitals->has_hidden_roots)
		bh_page_prose(
			&report->page, "note      ",
			!bh_source_has(report->source, BH_HAS_HEAPS)
				? "A crash dump has no registers, no variables of closures and no "
				  "state of a hibernating process, so more of its heap may be live."
				: "It is running, or inside native code, and may hold more terms "
				  "than can be seen from here.");
}

static void print_parent(const struct bh_report *report, const struct bh_process_row *row)
{
	const struct bh_spelling *spelling = &report->spelling;
	BH_AUTO_TEXT bh_text line = {0};
	if (!row->vitals.parent)
		return;
	bh_say_pid(&line, spelling->node, spelling->style, spelling->directory, row->vitals.parent);
	if (row->application) {
		bh_text_add(&line, ", in the application ");
		bh_put_name(&line, spelling->node, spelling->style, row->application);
	}
	bh_page_line(&report->page, BH_PLAIN, "parent    %s", bh_text_string(&line));
}

static void print_shapes(const struct bh_report *report, const struct bh_detail *detail)
{
	struct bh_table table;
	bh_table_init(&table, &bh_shape_table, report->page.width);
	BH_EACH(row, detail->shapes) {
		bh_table_add(&table, &report->spelling, row);
		BH_AUTO_FREE char *note =
			row->built_in ? bh_format("  may be built in %s", row->built_in) : NULL;
		if (note)
			bh_table_note(&table, "SHAPE", note);
	}
	bh_report_section(report, "Shapes");
	bh_table_print(&table, &report->page);
	bh_report_rest(report, detail->shapes.count, detail->shape_count);
}

static void print_mailbox(const struct bh_report *report, const struct bh_process_row *process)
{
	uint64_t count = process->vitals.message_count;
	BH_AUTO_FREE char *title =
		bh_format("Mailbox: %s%s", process->message_count == BH_UNKNOWN ? "at least " : "",
			  bh_show_many(count, "message", "messages").text);
	BH_REPORT_CHOSEN(report, title, mailbox, process->detail->mailbox,
			 process->detail->mailbox_count);
}

void bh_report_holders(const struct bh_report *report, const struct bh_detail *detail)
{
	if (detail->holders.count)
		bh_report_holder_tree(report, detail);
	if (detail->shapes.count)
		print_shapes(report, detail);
}

void bh_report_process(const struct bh_report *report, const struct bh_process_row *row,
		       const char *path)
{
	const struct bh_detail *detail = row->detail;
	BH_AUTO_TEXT bh_text line = {0};
	bh_report_heading(report);
	bh_say_process(&line, report->spelling.node, report->spelling.style, row);
	if (row->behaviour)
		bh_text_printf(&line, ", a %s,", row->behaviour);
	bh_text_add(&line, " is ");
	bh_say_activity(&line, report->spelling.node, report->spelling.style,
			report->spelling.directory, row);
	bh_page_line(&report->page, BH_BOLD, "%s", bh_text_string(&line));
	print_parent(report, row);
	print_sizes(report, row);
	if (!path) {
		bh_report_stack(report, detail);
		print_mailbox(report, row);
	} else if (!detail->holders.count) {
		bh_page_line(&report->page, BH_PLAIN, "Nothing on the heap is held by %s.", path);
	}
	bh_report_holders(report, detail);
}
