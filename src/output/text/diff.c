#include "analysis/node/phrases.h"
#include "output/text/reports.h"

#define ROWS_IN_BRIEF 8 // of a list, with the default limit
#define DEFAULT_LIMIT 20

static void print_side(const struct bh_report *report, const struct bh_diff *diff,
		       enum bh_side side)
{
	struct bh_report own = *report;
	own.source = diff->sides[side]->source;
	bh_page_write(&own.page, BH_DIM, side == BH_OLD ? "old: " : "new: ");
	if (own.source->paste)
		bh_page_line(&own.page, BH_DIM, "%s, pasted instrument output",
			     own.source->argument);
	else
		bh_report_heading(&own);
}

static void print_heading(const struct bh_report *report, const struct bh_diff *diff)
{
	print_side(report, diff, BH_OLD);
	print_side(report, diff, BH_NEW);
	if (report->source->paste)
		return;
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

static void add_sizes(struct bh_table *table, const struct bh_change *change)
{
	bool is_estimate =
		change->growth_bytes != BH_NO_CHANGE && strcmp(change->certainty, "measured") != 0;
	BH_AUTO_FREE char *growth = bh_format("%s%s", is_estimate ? "~" : "",
					      bh_show_change(change->growth_bytes).text);
	bh_table_cell(table, growth);
	for (enum bh_side side = 0; side < BH_SIDES; side++) {
		if (!change->is_seen[side] && change->presence)
			bh_table_cell(table, "-");
		else
			bh_table_size(table, change->bytes[side]);
	}
}

static int compare_weights(const void *a, const void *b)
{
	return bh_order(((const struct bh_change *)b)->weight,
			((const struct bh_change *)a)->weight);
}

static void print_ledger(const struct bh_report *report, const struct bh_diff *diff)
{
	struct bh_table table = {{">CHANGE", ">OLD", ">NEW", "LINE"}};
	bh_changes lines = {0};
	BH_AUTO_TEXT bh_text unknown = {0};
	BH_EACH(line, diff->ledger) {
		if (line->growth_bytes == BH_NO_CHANGE)
			bh_text_printf(&unknown, "%s%s", unknown.count ? ", " : "", line->name);
		else if (line->weight >= (report->limit ? diff->least_bytes : 1))
			BH_PUSH(lines, *line);
	}
	BH_SORT(lines, compare_weights);
	BH_EACH(line, lines) {
		add_sizes(&table, line);
		bh_table_cell(&table, line->name);
	}
	if (lines.count)
		bh_table_print(&table, &report->page);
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
	if (diff->problem_count)
		bh_report_problem_count(report, diff->problem_count);
	else if (diff->findings.count)
		bh_page_line(page, BH_GREEN, "No problems: what grew is small, or comes and goes.");
	else
		bh_page_line(page, BH_GREEN, "%s grew by %s or more%s.",
			     has_line_grown(diff) ? "No process, table or other store" : "Nothing",
			     bh_show_size(diff->least_bytes).text,
			     diff->is_whole ? "" : ", of what could be compared");
	bh_report_findings(report, &diff->findings);
}

struct section {
	const char *title, *counted, *name, *owner; // the last three are headings
	const bh_changes *changes;
	bool with_pids;
};

static void add_row(struct bh_table *table, const struct section *section,
		    const struct bh_change *change)
{
	const struct bh_figure *pids = change->pids;
	BH_AUTO_TEXT bh_text text = {0};
	add_sizes(table, change);
	if (change->counts[BH_OLD] != change->counts[BH_NEW])
		bh_text_printf(&text, "%s -> ", bh_show_count(change->counts[BH_OLD]).text);
	bh_text_add(&text, bh_show_count(change->counts[BH_NEW]).text);
	bh_table_take(table, &text);
	bh_text_add(&text, change->name ? change->name : "");
	if (section->with_pids) {
		bool has_both = *pids[BH_OLD].text && *pids[BH_NEW].text;
		bh_text_printf(&text, "%s%s", text.count ? " " : "",
			       pids[*pids[BH_NEW].text ? BH_NEW : BH_OLD].text);
		if (has_both && strcmp(pids[BH_OLD].text, pids[BH_NEW].text) != 0)
			bh_text_printf(&text, ", was %s", pids[BH_OLD].text);
	}
	bh_table_take(table, &text);
	if (section->owner)
		bh_table_cell(table, change->owner);
}

// The largest changes of either sign; growth comes first.
static void print_section(const struct bh_report *report, const struct section *section,
			  uint64_t least_bytes)
{
	struct bh_table table = {
		{">CHANGE", ">OLD", ">NEW", section->counted, section->name, section->owner}};
	const bh_changes *changes = section->changes;
	size_t limit = report->limit == DEFAULT_LIMIT ? ROWS_IN_BRIEF : report->limit;
	BH_VEC(const struct bh_change *) rows = {0};
	BH_EACH(change, *changes) {
		if (!limit || (rows.count < limit && change->weight >= least_bytes))
			BH_PUSH(rows, change);
	}
	if (!rows.count)
		return;
	for (int wants_growth = 1; wants_growth >= 0; wants_growth--) {
		BH_EACH(row, rows) {
			if (((*row)->growth_bytes > 0) == wants_growth)
				add_row(&table, section, *row);
		}
	}
	bh_report_section(report, section->title);
	bh_table_print(&table, &report->page);
	bh_report_rest(report, rows.count, changes->count);
	free((void *)rows.at);
}

void bh_report_diff(const struct bh_report *report, const struct bh_diff *diff)
{
	const struct section sections[] = {
		{"Groups", ">PROCESSES", "STARTED AS", NULL, &diff->groups},
		{"Processes", ">MESSAGES", "PROCESS", "STARTED AS", &diff->processes, true},
		{"Tables", ">ROWS", "NAME", NULL, &diff->tables},
		{"Other stores", ">COUNT", "NAME", "STORE", &diff->stores},
		{"Paths", ">TERMS", "PATH", "IN", &diff->paths},
		{"Shapes", ">TERMS", "SHAPE", "IN", &diff->shapes},
		{"Blocks, by their least sizes", ">BLOCKS", "TYPE", NULL, &diff->allocations},
	};
	print_heading(report, diff);
	if (diff->basis) {
		print_total(report, diff);
		print_ledger(report, diff);
	}
	bh_page_line(&report->page, BH_PLAIN, "%s", "");
	print_outcome(report, diff);
	for (size_t i = 0; i < BH_COUNT(sections); i++)
		print_section(report, &sections[i], diff->least_bytes);
}
