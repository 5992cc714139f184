#include "analysis/node/owners.h"
#include "output/text/reports.h"

#define SHOWN_HOLDERS 5 // of each binary, unless there is no limit

static const char *state_name(enum bh_truth is_live)
{
	return is_live == BH_YES ? "live" : is_live == BH_NO ? "dead" : "?";
}

static void print_total(const struct bh_report *report, const struct bh_binaries *binaries)
{
	const struct bh_binary_sum *total = &binaries->total;
	const struct {
		uint64_t bytes;
		const char *what;
	} parts[] = {
		{total->live_bytes - total->pinned_bytes - total->spare_bytes, "in use"},
		{total->queued_bytes, "in mailboxes"},
		{total->pinned_bytes, "pinned by slices, and not used"},
		{total->spare_bytes, "room for appending"},
		{total->dead_bytes, "dead: they wait for a collection"},
		{total->doubtful_bytes, "dead where we can see, but held elsewhere too"},
		{bh_known(binaries->unheld_bytes),
		 "held by no process or store: by native code, or lost"},
	};
	bh_page_line(&report->page, BH_BOLD, "%s off-heap %s %s",
		     bh_show_count(total->count + bh_known(binaries->unheld_count)).text,
		     bh_plural(total->count + bh_known(binaries->unheld_count), "binary takes",
			       "binaries take"),
		     bh_show_size(total->referred_bytes + bh_known(binaries->unheld_bytes)).text);
	for (size_t i = 0; i < BH_COUNT(parts); i++) {
		if (parts[i].bytes)
			bh_page_line(&report->page, BH_PLAIN, "  %9s  %s",
				     bh_show_size(parts[i].bytes).text, parts[i].what);
	}
}

static void say_holder(bh_text *text, struct bh_reading *reading, const struct bh_binary_row *row,
		       size_t index, size_t shown)
{
	if (index < shown) {
		const struct bh_binary_holder *holder = &row->holders.at[index];
		bh_say_owner(text, reading, holder->owner);
		if (holder->path)
			bh_text_printf(text, " at %s", holder->path);
		if (holder->is_live == BH_NO && row->is_live != BH_NO)
			bh_text_add(text, ", dead there");
	} else if (shown < row->holders.count) {
		bh_text_printf(text, "and %s more", bh_show_count(row->holders.count - shown).text);
	} else {
		bh_text_add(text, shown ? "and something that cannot be seen"
					: "nothing that can be seen");
	}
}

void bh_report_binaries(const struct bh_report *plain, struct bh_reading *reading)
{
	struct bh_report own = *plain;
	own.spelling.reading = reading;
	const struct bh_report *report = &own;
	const struct bh_binaries *binaries = &reading->binaries;
	struct bh_table table = {.headings = {"SIZE", "USED", "SPARE", "STATE", "HELD BY"},
				 .is_right = {true, true, true}};
	bh_report_heading(report);
	print_total(report, binaries);
	BH_REPORT_ROWS(report, "Holders", binary_owner, binaries->sums);
	BH_EACH(row, binaries->rows) {
		size_t shown = bh_limited(row->holders.count, report->limit ? SHOWN_HOLDERS : 0);
		size_t lines = shown + (shown < row->holders.count || row->unseen_count || !shown);
		for (size_t i = 0; i < lines; i++) {
			BH_AUTO_TEXT bh_text text = {0};
			bh_table_cell(&table, i ? "" : bh_show_size(row->size_bytes).text);
			bh_table_cell(&table, i ? "" : bh_show_size(row->used_bytes).text);
			bh_table_cell(&table, i || !row->spare_bytes
						      ? ""
						      : bh_show_size(row->spare_bytes).text);
			bh_table_cell(&table, i ? "" : state_name(row->is_live));
			say_holder(&text, reading, row, i, shown);
			bh_table_take(&table, &text);
		}
	}
	bh_report_section(report, "Binaries");
	bh_table_print(&table, &report->page);
	bh_report_rest(report, binaries->rows.count,
		       binaries->total.count + bh_known(binaries->unheld_count));
}
