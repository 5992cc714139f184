#include "output/text/recording.h"

#include "analysis/node/phrases.h"

static void print_heading(const struct bh_report *report, const struct bh_summary *summary)
{
	const struct bh_run *run = summary->incident.run;
	struct bh_node *node = report->spelling.node;
	uint64_t first_ms = run->samples.at[0].time_ms;
	uint64_t last_ms = BH_LAST(run->samples).time_ms;
	BH_AUTO_TEXT bh_text line = {0};
	if (run->name && !bh_atom_is(node, run->name, "nonode@nohost"))
		bh_text_printf(&line, "%s, ",
			       bh_plain_name(node, report->spelling.style, run->name).at);
	bh_text_printf(&line, "pid %d, OTP %u; %s from %s to %s UTC", (int)run->os_pid,
		       node->release, bh_show_many(run->samples.count, "sample", "samples").text,
		       bh_show_instant(first_ms, true).text,
		       bh_summary_instant(summary, last_ms).text);
	if (summary->recording->runs.count > 1)
		bh_text_printf(&line, "; run %zu of the %zu in this folder",
			       (size_t)(run - summary->recording->runs.at) + 1,
			       summary->recording->runs.count);
	bh_page_line(&report->page, BH_DIM, "%s", bh_text_string(&line));
}

// How it began and how it ended matter most.
static void print_events(const struct bh_report *report, const struct bh_summary *summary)
{
	size_t count = summary->events.count;
	size_t shown = bh_limited(count, report->limit);
	for (size_t i = 0; i < count; i++) {
		const struct bh_event *event = &summary->events.at[i];
		BH_AUTO_FREE char *lead =
			bh_format("  %s  ", bh_summary_instant(summary, event->time_ms).text);
		if (i < shown / 2 || i >= count - (shown + 1) / 2)
			bh_page_prose(&report->page, lead, event->summary);
		else if (i == shown / 2)
			bh_report_rest(report, shown, count);
	}
}

static void print_incidents(const struct bh_report *report, const struct bh_summary *summary)
{
	const bh_incident_rows *rows = &summary->overview->rows;
	size_t shown = bh_limited(rows->count, report->limit);
	bh_page_line(&report->page, BH_PLAIN, "%s", "");
	bh_page_line(&report->page, BH_BOLD, "%s, the worst first; --incident N shows another",
		     bh_show_many(rows->count, "incident", "incidents").text);
	for (const struct bh_incident_row *row = rows->at; row < rows->at + shown; row++) {
		BH_AUTO_FREE char *lead = bh_format(
			"%s %2s  %s  ", row == summary->row ? ">" : " ", row->id,
			bh_summary_instant(summary, row->death ? row->end_ms : row->time_ms).text);
		BH_AUTO_TEXT bh_text line = {0};
		bh_text_printf(&line, "%s (", row->summary);
		if (summary->recording->runs.count > 1 && row->count == 1)
			bh_text_printf(&line, "run %s, ", bh_show_count(row->run).text);
		bh_text_printf(
			&line, "%s)",
			row->snapshot_count
				? bh_show_many(row->snapshot_count, "snapshot", "snapshots").text
				: "no snapshot");
		bh_page_prose(&report->page, lead, bh_text_string(&line));
	}
	bh_report_rest(report, shown, rows->count);
}

void bh_report_summary(const struct bh_report *report, const struct bh_summary *summary)
{
	const struct bh_page *page = &report->page;
	print_heading(report, summary);
	BH_EACH(line, summary->lines) {
		if (line == summary->lines.at)
			bh_page_line(page, BH_BOLD, "%s", *line);
		else
			bh_page_prose(page, "", *line);
	}
	print_events(report, summary);
	bh_page_line(page, BH_PLAIN, "%s", "");
	if (report->left_out_count ||
	    bh_count_grade(&summary->findings, BH_INFO) < summary->findings.count)
		bh_report_grades(report, &summary->findings);
	else if (summary->incident.onset)
		bh_page_line(page, BH_YELLOW, "No one process or table grew enough to be blamed.");
	else if (summary->incident.death)
		bh_page_line(page, BH_YELLOW, "Nothing in the samples shows why the node ended.");
	else
		bh_page_line(page, BH_GREEN, "No problems: nothing grew, and no trigger fired.");
	bh_report_findings(report, &summary->findings, 0);
	if (summary->overview->rows.count > 1)
		print_incidents(report, summary);
}
