#include "output/text/paste.h"

#include "paste/tables.h"

static void print_heading(const struct bh_report *report, const struct bh_paste *paste)
{
	BH_AUTO_TEXT bh_text line = {0};
	if (paste->node)
		bh_text_printf(&line, "%s, ", paste->node);
	if (paste->otp_release != BH_UNKNOWN)
		bh_text_printf(&line, "OTP %u, ", (unsigned)paste->otp_release);
	bh_page_line(&report->page, BH_DIM, "%spaste of instrument:%s%s%s%s", bh_text_string(&line),
		     paste->allocations.seen_count ? "allocations()" : "",
		     paste->allocations.seen_count && paste->carriers.seen_count ? " and " : "",
		     paste->carriers.seen_count ? "carriers()" : "",
		     report->about.is_complete ? "" : "; not whole");
}

static void print_totals(const struct bh_report *report, const struct bh_estimate *estimate)
{
	const struct bh_paste *paste = estimate->paste;
	BH_AUTO_TEXT bh_text text = {0};
	if (estimate->rows.count)
		bh_text_printf(&text, "%s tagged %s %s. ",
			       bh_show_count(estimate->tagged.count).text,
			       bh_plural(estimate->tagged.count, "block takes", "blocks take"),
			       bh_show_bounds(bh_sure_bounds(estimate, estimate->tagged)).text);
	if (estimate->allocators.count)
		bh_text_printf(&text, "Carriers take %s%s. ",
			       bh_result_is_whole(&paste->carriers) ? "" : "at least ",
			       bh_show_size(estimate->carrier_bytes).text);
	if (!estimate->unscanned_bytes)
		bh_text_add(&text, "No bytes are reported as unscanned.");
	else
		bh_text_printf(&text, "The VM left %s unscanned, to stay responsive%s.",
			       bh_show_size(estimate->unscanned_bytes).text,
			       paste->allocations.seen_count
				       ? "; the blocks there are in no figure below"
				       : "");
	if (paste->allocations.seen_count && bh_result_is_whole(&paste->allocations) &&
	    !estimate->shares[BH_PURPOSE_HEAPS].is_tagged)
		bh_text_add(&text, " Process heaps are not in the histograms: by default the VM "
				   "tags only binaries and the memory of NIFs and drivers. A node "
				   "started with +Muatags true tags everything.");
	bh_page_prose(&report->page, "", bh_text_string(&text));
}

static void print_ledger(const struct bh_report *report, const struct bh_estimate *estimate)
{
	struct bh_table table;
	bh_table_init(&table, &bh_pasted_line_table, UINT_MAX);
	if (!bh_may_be_wide(estimate))
		table.headings[2] = NULL;
	BH_EACH(line, estimate->ledger) {
		if (line->blocks.documented.bytes != BH_UNKNOWN)
			bh_table_add(&table, &report->spelling, line);
	}
	if (!table.cells.count)
		return;
	bh_report_section(report, "");
	bh_table_print(&table, &report->page);
}

void bh_report_estimate(const struct bh_report *report, const struct bh_estimate *estimate)
{
	print_heading(report, estimate->paste);
	print_totals(report, estimate);
	print_ledger(report, estimate);
	BH_REPORT_ROWS(report, "", pasted_allocation, estimate->rows);
	BH_REPORT_ROWS(report, "", pasted_allocator, estimate->allocators);
}

void bh_report_estimate_findings(const struct bh_report *report, const struct bh_estimate *estimate)
{
	const struct bh_page *page = &report->page;
	bh_page_line(page, BH_PLAIN, "%s", "");
	if (report->left_out_count ||
	    bh_count_grade(&estimate->findings, BH_INFO) < estimate->findings.count)
		bh_report_grades(report, &estimate->findings);
	else if (estimate->findings.count)
		bh_page_line(
			page, BH_BOLD,
			"One paste cannot show garbage or growth. These are the large holders:");
	else if (report->about.is_complete)
		bh_page_line(page, BH_GREEN,
			     "No problems in what the paste shows: nothing takes %s.",
			     bh_show_size(estimate->threshold_bytes).text);
	else
		bh_page_line(page, BH_YELLOW,
			     "Nothing large in this part. Paste the whole result.");
	bh_report_findings(report, &estimate->findings, 0);
}
