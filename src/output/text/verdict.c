#include "analysis/node/phrases.h"
#include "output/text/reports.h"

// "No problems" is said only of a node that runs, or ran on, and of which all could be judged.
static enum bh_ink say_answer(bh_text *line, const struct bh_report *report,
			      const struct bh_verdict *verdict)
{
	enum bh_ink ink = bh_say_grades(line, report, &verdict->findings);
	if (line->count)
		return ink;
	if (!report->about.is_complete)
		bh_text_add(line, "Nothing stands out in what could be read, which is not all");
	else if (bh_source_has(report->source, BH_HAS_CRASH))
		bh_text_add(line, "It ended, and nothing in its memory stands out");
	else if (verdict->unjudged.count)
		bh_text_add(line, "Nothing stands out among what could be judged");
	else
		bh_text_add(line, "No problems");
	return report->about.is_complete && !verdict->unjudged.count ? BH_GREEN : BH_BOLD;
}

static void print_answer(const struct bh_report *report, const struct bh_verdict *verdict)
{
	BH_AUTO_TEXT bh_text line = {0};
	BH_AUTO_TEXT bh_text answer = {0};
	bh_say_source(&line, &report->about);
	bh_text_add(&line, ": ");
	if (verdict->reading.stores)
		bh_say_total(&line, report->source, &verdict->reading.ledger);
	else
		bh_text_printf(&line, "%s resident",
			       bh_show_size(report->about.facts.rss_bytes).text);
	if (verdict->series)
		bh_text_printf(&line, ", from %s %s before",
			       bh_show_size(verdict->series->rss_bytes).text,
			       bh_show_time(bh_elapsed_ns(verdict)).text);
	bh_text_add(&line, ". ");
	enum bh_ink ink = say_answer(&answer, report, verdict);
	bh_page_write(&report->page, BH_BOLD, bh_text_string(&line));
	bh_page_line(&report->page, ink, "%s.", bh_text_string(&answer));
}

static void print_counts(const struct bh_report *report, const struct bh_verdict *verdict)
{
	const struct bh_reading *reading = &verdict->reading;
	BH_AUTO_TEXT bh_text line = {0};
	if (reading->stores)
		bh_text_printf(
			&line, "%s%s, %s",
			bh_source_has(report->source, BH_HAS_WHOLE_FILE)
				? ""
				: "What is left of it lists ",
			bh_show_many(reading->processes.process_count, "process", "processes").text,
			bh_show_many(reading->tables.count, "table", "tables").text);
	else
		bh_text_printf(&line, "The one process that was saved takes %s%s",
			       reading->processes.is_exact ? "" : "at least ",
			       bh_show_size(reading->processes.memory_bytes).text);
	if (reading->usage.vm.total != BH_UNKNOWN && bh_source_has(report->source, BH_HAS_BLOCKS))
		bh_text_printf(&line, "; erlang:memory(total) is %s",
			       bh_show_size(reading->usage.vm.total).text);
	bh_say_holds(&line, &report->about);
	bh_page_line(&report->page, BH_DIM, "%s", bh_text_string(&line));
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
	bh_report_section(report, "");
	bh_page_prose(&report->page, "", bh_text_string(&line));
}

void bh_report_verdict(const struct bh_report *report, const struct bh_verdict *verdict)
{
	const struct bh_reading *reading = &verdict->reading;
	bool has_crashed = bh_source_has(report->source, BH_HAS_CRASH);
	print_answer(report, verdict);
	print_counts(report, verdict);
	if (has_crashed)
		bh_report_death(report, &verdict->death);
	bh_report_findings(report, &verdict->findings,
			   reading->stores ? reading->ledger.total_bytes
					   : report->about.facts.rss_bytes);
	if (reading->stores) {
		bh_report_section(report, "");
		bh_report_ledger(report, &reading->ledger, false);
	}
	if (has_crashed)
		bh_report_gap(report, &reading->gap);
	print_unjudged(report, verdict);
}
