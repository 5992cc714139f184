#include "analysis/node/phrases.h"
#include "output/text/reports.h"

static void put_size(bh_text *line, const struct bh_finding *finding, uint64_t total_bytes)
{
	bh_text_add(line, bh_show_size(finding->bytes).text);
	if (finding->sure_bytes_max != BH_UNKNOWN)
		bh_text_printf(line, " to %s", bh_show_size(finding->sure_bytes_max).text);
	else if (bh_known(total_bytes) && finding->bytes <= total_bytes && !finding->kind->leads)
		bh_text_printf(line, " (%.0f%%)",
			       100 * (double)finding->bytes / (double)total_bytes);
}

static void print_finding(const struct bh_report *report, const struct bh_finding *finding,
			  uint64_t total_bytes, bool is_brief)
{
	static const struct {
		const char *name;
		enum bh_ink ink;
	} grades[] = {[BH_INFO] = {"INFO", BH_DIM},
		      [BH_SUSPECT] = {"SUSPECT", BH_YELLOW},
		      [BH_PROBLEM] = {"PROBLEM", BH_RED}};
	const struct bh_page *page = &report->page;
	BH_AUTO_TEXT bh_text size = {0};
	put_size(&size, finding, total_bytes);
	BH_AUTO_FREE char *lead = bh_format("%s  ", grades[finding->grade].name);
	BH_AUTO_FREE char *headline = bh_format("%s  %s", bh_text_string(&size), finding->summary);
	bh_page_line(page, BH_PLAIN, "%s", "");
	bh_page_inked_prose(page, grades[finding->grade].ink, lead, BH_BOLD, headline);
	if (is_brief) {
		bh_page_line(page, BH_PLAIN, "  Next: %s", finding->command);
		return;
	}
	BH_EACH(line, finding->evidence)
		bh_page_prose(page, "  - ", *line);
	bh_page_prose(page, finding->has_fix ? "  Fix:  " : "  Note: ", finding->remedy);
	bh_page_line(page, BH_PLAIN, "  Next: %s", finding->command);
	bh_page_line(page, BH_DIM, "  Kind: %s%s%s%s", finding->kind->name,
		     finding->cause ? ", cause " : "", finding->cause ? finding->cause : "",
		     finding->is_inferred ? " (inferred)" : "");
}

void bh_report_findings(const struct bh_report *report, const bh_findings *findings,
			uint64_t total_bytes)
{
	size_t shown = bh_limited(findings->count, report->limit);
	for (size_t i = 0; i < shown; i++)
		print_finding(report, &findings->at[i], total_bytes,
			      report->limit && findings->at->grade && !findings->at[i].grade);
	bh_report_rest(report, shown, findings->count);
	if (report->left_out_count) {
		bh_report_section(report, "");
		bh_page_line(
			&report->page, BH_DIM, "%s left out by --only, --ignore or --threshold.",
			bh_show_many(report->left_out_count, "finding is", "findings are").text);
	}
}

enum bh_ink bh_say_grades(bh_text *out, const struct bh_report *report, const bh_findings *findings)
{
	uint64_t problems = bh_count_grade(findings, BH_PROBLEM);
	uint64_t suspects = bh_count_grade(findings, BH_SUSPECT);
	bh_text_printf(out, "%s%s%s",
		       problems ? bh_show_many(problems, "problem", "problems").text : "",
		       problems && suspects ? " and " : "",
		       suspects ? bh_show_many(suspects, "suspect", "suspects").text : "");
	if (problems || suspects)
		return problems ? BH_RED : BH_YELLOW;
	if (report->left_out_count)
		bh_text_add(out, "Nothing stands out among the findings that were chosen");
	return BH_BOLD;
}

bool bh_report_grades(const struct bh_report *report, const bh_findings *findings)
{
	BH_AUTO_TEXT bh_text line = {0};
	enum bh_ink ink = bh_say_grades(&line, report, findings);
	if (line.count)
		bh_page_line(&report->page, ink, "%s%s.", bh_text_string(&line),
			     ink == BH_BOLD ? "" : " found");
	return line.count;
}
