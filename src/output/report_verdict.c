#include "analysis/phrases.h"
#include "output/reports.h"

static void print_totals(const struct bh_report *report, const struct bh_verdict *verdict)
{
	const struct bh_census *census = &verdict->census;
	uint64_t live = 0;
	uint64_t messages = 0;
	BH_EACH(row, census->rows) {
		live += row->reached_bytes + bh_known(row->vitals.stack_bytes);
		messages += row->backlog_bytes;
	}
	BH_AUTO_FREE char *line = bh_format(
		"%s resident. %s %s %s%s, of which %s%s is live data and %s is messages.",
		bh_show_size(report->source->facts.rss_bytes).text,
		report->source->facts.is_one_process ? "The"
						     : bh_show_count(census->rows.count).text,
		report->source->facts.is_one_process ? "one process that was saved takes"
						     : "processes take",
		census->is_exact ? "" : "at least ", bh_show_size(census->memory_bytes).text,
		bh_source_is_complete(report->source) ? "" : "at least ", bh_show_size(live).text,
		bh_show_size(messages).text);
	bh_page_prose(&report->page, "", line);
}

void bh_report_finding(const struct bh_report *report, const struct bh_finding *finding)
{
	const struct bh_page *page = &report->page;
	bool is_range = finding->bytes_max != BH_UNKNOWN;
	bool is_problem = bh_is_problem(finding);
	bh_page_line(page, BH_PLAIN, "%s", "");
	bh_page_write(page, is_problem ? BH_RED : BH_YELLOW, is_problem ? "PROBLEM" : "INFO");
	bh_page_line(page, BH_BOLD, "  %s%s%s  %s%s", bh_show_size(finding->bytes).text,
		     is_range ? " to " : "", is_range ? bh_show_size(finding->bytes_max).text : "",
		     finding->kind, strcmp(finding->certainty, "measured") ? " (inferred)" : "");
	bh_page_prose(page, "  ", finding->summary);
	BH_EACH(line, finding->evidence)
		bh_page_prose(page, "    - ", *line);
	bh_page_prose(page, "  Fix:  ", finding->remedy);
	bh_page_line(page, BH_PLAIN, "  Next: %s", finding->command);
}

void bh_report_verdict(const struct bh_report *report, const struct bh_verdict *verdict)
{
	const struct bh_page *page = &report->page;
	bh_report_heading(report);
	print_totals(report, verdict);
	if (verdict->problem_count)
		bh_page_line(page, BH_RED, "%s %s found.",
			     bh_show_count(verdict->problem_count).text,
			     bh_plural(verdict->problem_count, "problem", "problems"));
	else if (verdict->findings.count)
		bh_page_line(page, BH_BOLD,
			     "No waste or backlog in the processes. This is what they hold:");
	else
		bh_page_line(page, BH_GREEN,
			     "No problems in the processes: none takes %s, alone or with others "
			     "like it.",
			     bh_show_size(verdict->threshold_bytes).text);
	size_t shown = bh_limited(verdict->findings.count, report->limit);
	for (size_t i = 0; i < shown; i++)
		bh_report_finding(report, &verdict->findings.at[i]);
	bh_report_rest(report, shown, verdict->findings.count);
	if (verdict->census.memory_bytes * 2 < bh_known(report->source->facts.rss_bytes)) {
		bh_page_line(page, BH_PLAIN, "%s", "");
		bh_page_prose(page, "",
			      "Most of the resident memory is outside the processes: in binaries, "
			      "ETS, code, or "
			      "what the allocators keep. This version does not look there.");
	}
}
