#include "analysis/node/phrases.h"
#include "output/text/reports.h"

#define BAR_WIDTH 20

static void add_share(struct bh_table *table, double share)
{
	BH_AUTO_TEXT bh_text text = {0};
	bh_text_printf(&text, "%.1f%%", share > -0.0005 && share < 0 ? 0 : share * 100);
	bh_table_take(table, &text);
	for (int i = 0; i < BAR_WIDTH && i + 0.5 <= share * BAR_WIDTH; i++)
		BH_PUSH(text, '#');
	bh_table_take(table, &text);
}

static int compare_lines(const void *a, const void *b, void *ledger)
{
	const struct bh_ledger_row *rows = ((const struct bh_ledger *)ledger)->rows;
	return bh_order(bh_known(rows[*(const enum bh_line *)b].bytes),
			bh_known(rows[*(const enum bh_line *)a].bytes));
}

void bh_say_total(bh_text *out, const struct bh_source *source, const struct bh_ledger *ledger)
{
	bh_text_printf(out, "%s %s", bh_show_size(ledger->total_bytes).text,
		       !bh_source_has(source, BH_HAS_BLOCKS)              ? "counted by the VM"
		       : bh_source_facts(source)->rss_bytes == BH_UNKNOWN ? "in the core"
									  : "resident");
}

// A line that a source with blocks could not measure is shown, as unknown.
static bool is_folded(const struct bh_report *report, const struct bh_ledger *ledger,
		      const struct bh_ledger_row *row)
{
	return row->bytes == BH_UNKNOWN ? !bh_source_has(report->source, BH_HAS_BLOCKS)
					: row->bytes * 100 < ledger->total_bytes;
}

void bh_report_ledger(const struct bh_report *report, const struct bh_ledger *ledger, bool in_full)
{
	bool has_growth = ledger->rows[BH_HEAP_LIVE].growth_bytes != BH_NO_CHANGE;
	bool is_resident = report->about.facts.rss_bytes != BH_UNKNOWN && !ledger->lacks_pages;
	struct bh_table table = {
		.headings = {"LINE", is_resident ? "RESIDENT" : "SIZE", "SHARE", ""},
		.is_right = {false, true, true}};
	if (has_growth)
		bh_table_column(&table, "CHANGE", true);
	bh_table_column(&table, "WHAT IT IS", false);
	double total = (double)bh_max(ledger->total_bytes, 1);
	enum bh_line order[BH_LINES];
	for (enum bh_line line = 0; line < BH_LINES; line++)
		order[line] = line;
	qsort_r(order, BH_LINES, sizeof(*order), compare_lines, (void *)ledger);
	struct bh_ledger_row folded = {0};
	for (const enum bh_line *line = order; line < order + BH_LINES; line++) {
		const struct bh_ledger_row *row = &ledger->rows[*line];
		if (!in_full && is_folded(report, ledger, row)) {
			folded.bytes += bh_known(row->bytes);
			folded.growth_bytes +=
				row->growth_bytes == BH_NO_CHANGE ? 0 : row->growth_bytes;
			continue;
		}
		bh_table_cell(&table, row->name);
		bh_table_cell(&table, bh_show_size(row->bytes).text);
		if (row->bytes == BH_UNKNOWN) {
			bh_table_cell(&table, "?");
			bh_table_cell(&table, "");
		} else {
			add_share(&table, (double)row->bytes / total);
		}
		if (has_growth)
			bh_table_cell(&table, bh_show_change(row->growth_bytes).text);
		bh_table_cell(&table, bh_line_meaning(report->source, *line));
	}
	if (folded.bytes) {
		bh_table_cell(&table, "others");
		bh_table_cell(&table, bh_show_size(folded.bytes).text);
		add_share(&table, (double)folded.bytes / total);
		if (has_growth)
			bh_table_cell(&table, bh_show_change(folded.growth_bytes).text);
		bh_table_cell(&table, "lines under 1% each");
	}
	bh_table_cell(&table, "unexplained");
	bh_table_cell(
		&table,
		&bh_show_change(ledger->unexplained_bytes).text[ledger->unexplained_bytes > 0]);
	add_share(&table, (double)ledger->unexplained_bytes / total);
	if (has_growth)
		bh_table_cell(&table, "");
	bh_table_cell(&table, ledger->lacks_pages && ledger->unexplained_bytes > 0
				      ? "mostly the lines marked ?"
				      : "");
	bh_table_print(&table, &report->page);

	if (in_full && bh_source_has(report->source, BH_HAS_BLOCKS))
		bh_report_section(report, "Where the lines lie");
	for (const enum bh_line *line = order; in_full && line < order + BH_LINES; line++) {
		BH_AUTO_FREE char *lead = bh_format("  %-18s", ledger->rows[*line].name);
		if (ledger->rows[*line].places && strchr(ledger->rows[*line].places, ';'))
			bh_page_prose(&report->page, lead, ledger->rows[*line].places);
	}
}
