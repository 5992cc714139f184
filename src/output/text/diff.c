#include "analysis/node/phrases.h"
#include "output/text/reports.h"
#include "tables/changes.h"

#define ROWS_IN_BRIEF 8 // of a list, with the default limit
#define DEFAULT_LIMIT 20

static void print_side(struct bh_report report, const char *lead,
		       const struct bh_description *about)
{
	report.about = *about;
	bh_page_write(&report.page, BH_DIM, lead);
	bh_report_heading(&report);
}

static void print_runs(const struct bh_report *report, const struct bh_diff *diff)
{
	BH_AUTO_TEXT bh_text line = {0};
	bh_text_add(&line, diff->is_same_run == BH_YES  ? "One run of the node"
			   : diff->is_same_run == BH_NO ? "Different runs"
							: "Perhaps different runs");
	if (!diff->elapsed_ns)
		bh_text_add(&line, ", within a second");
	else if (diff->elapsed_ns != BH_UNKNOWN)
		bh_text_printf(&line, ", %s apart", bh_show_span(diff->elapsed_ns).text);
	if (diff->is_same_run != BH_YES)
		bh_text_add(&line, "; processes are matched by name, label and group");
	bh_page_line(&report->page, BH_DIM, "%s", bh_text_string(&line));
}

static void print_total(const struct bh_report *report, const struct bh_diff *diff)
{
	const struct bh_change *total = &diff->total;
	const char *what = !strcmp(diff->basis, "resident")    ? "Resident memory"
			   : !strcmp(diff->basis, "allocated") ? "erlang:memory(total)"
			   : !strcmp(diff->basis, "dumped")    ? "The memory in the core"
							       : "The least that the node has";
	if (total->growth_bytes == BH_NO_CHANGE)
		bh_page_line(&report->page, BH_BOLD, "The totals cannot be compared.");
	else
		bh_page_line(&report->page, BH_BOLD, "%s went from %s to %s (%s)", what,
			     bh_show_size(total->bytes[BH_OLD]).text,
			     bh_show_size(total->bytes[BH_NEW]).text,
			     bh_show_change(total->growth_bytes).text);
}

static int compare_weights(const void *a, const void *b)
{
	return bh_order(((const struct bh_change *)b)->weight,
			((const struct bh_change *)a)->weight);
}

static void print_ledger(const struct bh_report *report, const struct bh_diff *diff)
{
	bh_changes lines = {0};
	BH_AUTO_TEXT bh_text unknown = {0};
	BH_EACH(line, diff->ledger) {
		if (line->growth_bytes == BH_NO_CHANGE)
			bh_text_printf(&unknown, "%s%s", unknown.count ? ", " : "", line->name);
		else if (line->weight >= (report->limit ? diff->least_bytes : 1))
			BH_PUSH(lines, *line);
	}
	BH_SORT(lines, compare_weights);
	if (lines.count)
		BH_REPORT_CHOSEN(report, NULL, line_change, lines, 0);
	if (unknown.count && (lines.count || diff->total.growth_bytes != BH_NO_CHANGE))
		bh_page_prose(&report->page, "  not comparable: ", bh_text_string(&unknown));
	free(lines.at);
}

static bool has_line_grown(const struct bh_diff *diff)
{
	BH_EACH(line, diff->ledger) {
		if (bh_gain(line->growth_bytes) >= diff->least_bytes)
			return true;
	}
	return false;
}

static void print_outcome(const struct bh_report *report, const struct bh_diff *diff)
{
	const struct bh_page *page = &report->page;
	if (report->left_out_count ||
	    bh_count_grade(&diff->findings, BH_INFO) < diff->findings.count)
		bh_report_grades(report, &diff->findings);
	else if (diff->findings.count)
		bh_page_line(page, BH_GREEN, "No problems: what grew is small, or comes and goes.");
	else
		bh_page_line(page, BH_GREEN, "%s grew by %s or more%s.",
			     has_line_grown(diff) ? "No process, table or other store" : "Nothing",
			     bh_show_size(diff->least_bytes).text,
			     diff->is_whole ? "" : ", of what could be compared");
	bh_report_findings(report, &diff->findings, 0);
}

// The largest changes of either sign; growth comes first.
static void print_section(const struct bh_report *report, const struct bh_change_list *list,
			  const struct bh_diff *diff)
{
	const bh_changes *changes = bh_changes_in(diff, list);
	size_t limit = report->limit == DEFAULT_LIMIT ? ROWS_IN_BRIEF : report->limit;
	bh_changes rows = {0};
	for (int wants_growth = 1; wants_growth >= 0; wants_growth--) {
		size_t count = 0;
		BH_EACH(change, *changes) {
			bool is_shown =
				!limit || (change->weight >= diff->least_bytes && count++ < limit);
			if (is_shown && (change->growth_bytes > 0) == wants_growth)
				BH_PUSH(rows, *change);
		}
	}
	bh_report_rows(report, list->title, list->kind, rows.at, rows.count, changes->count);
	free(rows.at);
}

void bh_report_diff(const struct bh_report *report, const struct bh_description *old,
		    const struct bh_diff *diff)
{
	print_side(*report, "old: ", old);
	print_side(*report, "new: ", &report->about);
	if (report->source)
		print_runs(report, diff);
	if (diff->basis) {
		print_total(report, diff);
		print_ledger(report, diff);
	}
	bh_page_line(&report->page, BH_PLAIN, "%s", "");
	print_outcome(report, diff);
	for (const struct bh_change_list *list = bh_change_lists; list->key; list++)
		print_section(report, list, diff);
}
