#include "output/text/reports.h"

void bh_report_tables(const struct bh_report *report, struct bh_reading *reading)
{
	uint64_t memory = 0;
	size_t shown = bh_limited(reading->tables.count, report->limit);
	bool has_estimate = false;
	BH_EACH(row, reading->tables) {
		memory += row->ets.memory_bytes;
		has_estimate |= row < reading->tables.at + shown && row->ets.is_estimate;
	}
	bh_report_heading(report);
	bh_page_line(&report->page, BH_BOLD, "%s %s, and %s to %s of binaries",
		     bh_show_many(reading->tables.count, "table takes", "tables take").text,
		     bh_show_size(memory).text, bh_plural(reading->tables.count, "refers", "refer"),
		     !bh_source_has(report->source, BH_HAS_STORED_TERMS)
			     ? "an unknown amount"
			     : bh_show_size(reading->binaries.total.referred_bytes).text);
	BH_REPORT_ROWS(report, NULL, ets, reading->tables);
	if (has_estimate)
		bh_page_line(&report->page, BH_DIM,
			     "  ~ is an estimate: the table changed while it was read");
}

void bh_report_table(const struct bh_report *report, const struct bh_table_row *table)
{
	const struct bh_ets *ets = &table->ets;
	BH_AUTO_TEXT bh_text line = {0};
	bh_report_heading(report);
	bh_put_name(&line, report->spelling.node, report->spelling.style, ets->name);
	bh_text_printf(&line, "%s%s, a ", *ets->id ? " " : "", ets->id);
	bh_say_table_kind(&line, &report->spelling, table);
	bh_text_add(&line, ", owned by ");
	bh_say_table_owner(&line, &report->spelling, table);
	bh_page_line(&report->page, BH_BOLD, "%s", bh_text_string(&line));
	bh_page_line(&report->page, BH_PLAIN, "memory    %s in %s",
		     bh_show_size(ets->memory_bytes).text,
		     bh_show_many(ets->row_count, "row", "rows").text);
	if (bh_known(table->binary_bytes))
		bh_page_line(&report->page, BH_PLAIN,
			     "binaries  %s more, which ets:info does not show",
			     bh_show_size(table->binary_bytes).text);
	if (bh_known(ets->deleted_count))
		bh_page_line(&report->page, BH_PLAIN, "deleted   %s of %s %s below",
			     bh_show_many(ets->deleted_count, "row", "rows").text,
			     bh_show_size(ets->deleted_bytes).text,
			     bh_plural(ets->deleted_count, "stays while it is fixed, and counts",
				       "stay while it is fixed, and count"));
	if (ets->is_compressed && table->contents->row_count)
		bh_page_prose(&report->page, "note      ",
			      "Its rows are compressed. Holders, shapes and repeats have their "
			      "sizes once decompressed, which may exceed the table's.");
	const struct bh_contents *contents = table->contents;
	BH_REPORT_CHOSEN(report, "Rows", row_shape, contents->row_shapes,
			 contents->row_shape_count);
	BH_REPORT_CHOSEN(report, "Largest rows, without their binaries", large_row,
			 contents->largest, 0);
	bh_report_holders(report, &contents->detail);
	BH_AUTO_FREE char *title =
		bh_format("What repeats, estimated from %s",
			  bh_show_many(contents->sampled_count, "row", "rows").text);
	BH_REPORT_CHOSEN(report, title, repeat, contents->repeats, 0);
}
