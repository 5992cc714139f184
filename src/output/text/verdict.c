#include "analysis/node/phrases.h"
#include "output/text/reports.h"

static void print_process_total(const struct bh_report *report,
				const struct bh_process_table *processes)
{
	BH_EACH(row, processes->rows)
		bh_page_line(&report->page, BH_PLAIN,
			     "%s resident. The one process that was saved takes %s%s.",
			     bh_show_size(report->about.facts.rss_bytes).text,
			     processes->is_exact ? "" : "at least ",
			     bh_show_size(bh_least_bytes(&row->vitals)).text);
}

static void print_total(const struct bh_report *report, const struct bh_verdict *verdict)
{
	const struct bh_reading *reading = &verdict->reading;
	BH_AUTO_TEXT bh_text line = {0};
	bh_say_total(&line, report->source, &reading->ledger);
	if (verdict->before)
		bh_text_printf(&line, ", from %s %s before",
			       bh_show_size(verdict->before->rss_bytes).text,
			       bh_show_time(verdict->elapsed_ns).text);
	bh_text_printf(&line, "; %s%s, %s",
		       !bh_source_has(report->source, BH_HAS_WHOLE_FILE)
			       ? "what is left of it lists "
			       : "",
		       bh_show_many(reading->processes.process_count, "process", "processes").text,
		       bh_show_many(reading->tables.count, "table", "tables").text);
	if (reading->usage.vm.total != BH_UNKNOWN && bh_source_has(report->source, BH_HAS_BLOCKS))
		bh_text_printf(&line, "; erlang:memory(total) is %s",
			       bh_show_size(reading->usage.vm.total).text);
	bh_page_line(&report->page, BH_BOLD, "%s", bh_text_string(&line));
	bh_report_ledger(report, &reading->ledger, false);
	if (bh_source_has(report->source, BH_HAS_CRASH))
		bh_report_gap(report, &reading->gap);
	bh_page_line(&report->page, BH_PLAIN, "%s", "");
}

static void print_finding(const struct bh_report *report, const struct bh_finding *finding)
{
	const struct bh_page *page = &report->page;
	bool is_range = finding->sure_bytes_max != BH_UNKNOWN;
	bool is_problem = finding->is_problem;
	bh_page_line(page, BH_PLAIN, "%s", "");
	bh_page_write(page, is_problem ? BH_RED : BH_YELLOW, is_problem ? "PROBLEM" : "INFO");
	bh_page_line(page, BH_BOLD, "  %s%s%s  %s%s", bh_show_size(finding->bytes).text,
		     is_range ? " to " : "",
		     is_range ? bh_show_size(finding->sure_bytes_max).text : "",
		     finding->kind->name, finding->is_inferred ? " (inferred)" : "");
	bh_page_prose(page, "  ", finding->summary);
	BH_EACH(line, finding->evidence)
		bh_page_prose(page, "    - ", *line);
	bh_page_prose(page, "  Fix:  ", finding->remedy);
	bh_page_line(page, BH_PLAIN, "  Next: %s", finding->command);
}

void bh_report_findings(const struct bh_report *report, const bh_findings *findings)
{
	size_t shown = bh_limited(findings->count, report->limit);
	for (size_t i = 0; i < shown; i++)
		print_finding(report, &findings->at[i]);
	bh_report_rest(report, shown, findings->count);
}

void bh_report_problem_count(const struct bh_report *report, uint64_t count)
{
	bh_page_line(&report->page, BH_RED, "%s found.",
		     bh_show_many(count, "problem", "problems").text);
}

static void print_unjudged(const struct bh_report *report, const struct bh_verdict *verdict)
{
	if (!verdict->unjudged.count)
		return;
	BH_AUTO_TEXT bh_text line = {0};
	bh_text_add(&line, "This source lacks the facts to judge ");
	for (size_t i = 0, count = verdict->unjudged.count; i < count; i++)
		bh_text_printf(&line, "%s%s",
			       !i              ? ""
			       : i + 1 < count ? ", "
					       : " or ",
			       verdict->unjudged.at[i]);
	bh_text_add(&line, ". A running node has them, and so does a whole snapshot or a core.");
	bh_page_prose(&report->page, "", bh_text_string(&line));
}

void bh_report_verdict(const struct bh_report *report, const struct bh_verdict *verdict)
{
	const struct bh_page *page = &report->page;
	bh_report_heading(report);
	if (bh_source_has(report->source, BH_HAS_CRASH))
		bh_report_death(report, &verdict->death);
	if (verdict->reading.stores)
		print_total(report, verdict);
	else
		print_process_total(report, &verdict->reading.processes);
	if (verdict->problem_count)
		bh_report_problem_count(report, verdict->problem_count);
	else if (!report->about.is_complete)
		bh_page_line(page, BH_BOLD, "No problems in what could be read, which is not all.");
	else if (verdict->unjudged.count)
		bh_page_line(page, BH_BOLD, "No problems of the kinds that could be judged.");
	else if (verdict->findings.count)
		bh_page_line(page, BH_GREEN,
			     "No problems: no waste, backlog%s. The largest holders follow%s.",
			     verdict->before ? ", growth or near limit" : " or near limit",
			     verdict->before || !bh_source_has(report->source, BH_HAS_PRESENT)
				     ? ""
				     : "; --over 10s shows if they grow");
	else
		bh_page_line(page, BH_GREEN,
			     "No problems: nothing takes %s, alone or with others like it.",
			     bh_show_size(verdict->threshold_bytes).text);
	print_unjudged(report, verdict);
	bh_report_findings(report, &verdict->findings);
}
