#include "output/text/reports.h"

static void say_options(bh_text *out, const struct bh_ets *ets)
{
	bh_text_printf(out, "%s%s%s%s%s%s%s", ets->protection ? ets->protection : "",
		       ets->protection ? " " : "", ets->type ? ets->type : "table",
		       ets->is_compressed ? ", compressed" : "",
		       ets->has_read_concurrency ? ", read_concurrency" : "",
		       ets->has_write_concurrency ? ", write_concurrency" : "",
		       ets->is_fixed ? ", fixed" : "");
}

static void say_owner(bh_text *out, const struct bh_report *report, const struct bh_table_row *row)
{
	if (row->owner_name) {
		bh_put_name(out, report->source->node, report->style, row->owner_name);
		BH_PUSH(*out, ' ');
	}
	bh_text_add(out, bh_show_pid(report->source->node, row->ets.owner).text);
}

void bh_report_tables(const struct bh_report *report, struct bh_reading *reading)
{
	struct bh_table table = {{">MEMORY", ">BINARIES", ">ROWS", "NAME", "OWNER", "KIND"}};
	uint64_t memory = 0;
	size_t shown = bh_limited(reading->tables.count, report->limit);
	bool has_estimate = false;
	BH_EACH(row, reading->tables) {
		memory += row->ets.memory_bytes;
		if (row >= reading->tables.at + shown)
			continue;
		BH_AUTO_TEXT bh_text text = {0};
		has_estimate |= row->ets.is_estimate;
		bh_table_size(&table, row->ets.memory_bytes);
		bh_text_printf(&text, "%s%s", row->ets.is_estimate ? "~" : "",
			       bh_show_size(row->binary_bytes).text);
		bh_table_take(&table, &text);
		bh_table_count(&table, row->ets.row_count);
		bh_put_name(&text, report->source->node, report->style, row->ets.name);
		bh_table_take(&table, &text);
		say_owner(&text, report, row);
		bh_table_take(&table, &text);
		say_options(&text, &row->ets);
		bh_table_take(&table, &text);
	}
	bh_report_heading(report);
	bh_page_line(&report->page, BH_BOLD, "%s %s %s, and %s to %s of binaries",
		     bh_show_count(reading->tables.count).text,
		     bh_plural(reading->tables.count, "table takes", "tables take"),
		     bh_show_size(memory).text, bh_plural(reading->tables.count, "refers", "refer"),
		     !bh_source_has(report->source, BH_HAS_STORED_TERMS)
			     ? "an unknown amount"
			     : bh_show_size(reading->binaries.total.referred_bytes).text);
	bh_table_print(&table, &report->page);
	bh_report_rest(report, shown, reading->tables.count);
	if (has_estimate)
		bh_page_line(&report->page, BH_DIM,
			     "  ~ is an estimate: the table changed while it was read");
}

static void print_rows(const struct bh_report *report, const struct bh_contents *contents)
{
	struct bh_table table = {{">MEMORY", ">ROWS", ">EACH", "SHAPE"}};
	BH_EACH(row, contents->row_shapes) {
		bh_table_size(&table, row->memory_bytes);
		bh_table_count(&table, row->count);
		bh_table_size(&table, row->memory_bytes / row->count);
		bh_table_cell(&table, row->shape);
	}
	bh_report_section(report, "Rows");
	bh_table_print(&table, &report->page);
	bh_report_rest(report, contents->row_shapes.count, contents->row_shape_count);

	table = (struct bh_table){{">MEMORY", "KEY", "SHAPE"}};
	BH_EACH(row, contents->largest) {
		bh_table_size(&table, row->memory_bytes);
		bh_table_cell(&table, row->key);
		bh_table_cell(&table, row->shape);
	}
	bh_report_section(report, "Largest rows, without their binaries");
	bh_table_print(&table, &report->page);
}

static void print_repeats(const struct bh_report *report, const struct bh_contents *contents)
{
	struct bh_table table = {{">IN COPIES", ">COUNT", ">DISTINCT", "PATH", "SHAPE"}};
	BH_EACH(row, contents->repeats) {
		bh_table_size(&table, row->repeated_bytes);
		bh_table_count(&table, row->count);
		bh_table_count(&table, row->distinct_count);
		bh_table_cell(&table, row->path);
		bh_table_cell(&table, row->shape);
	}
	BH_AUTO_FREE char *title = bh_format("What repeats, estimated from %s %s",
					     bh_show_count(contents->sampled_count).text,
					     bh_plural(contents->sampled_count, "row", "rows"));
	bh_report_section(report, title);
	bh_table_print(&table, &report->page);
}

void bh_report_table(const struct bh_report *report, const struct bh_table_row *table)
{
	const struct bh_ets *ets = &table->ets;
	BH_AUTO_TEXT bh_text line = {0};
	bh_report_heading(report);
	bh_put_name(&line, report->source->node, report->style, ets->name);
	bh_text_printf(&line, "%s%s, a ", *ets->id ? " " : "", ets->id);
	say_options(&line, ets);
	bh_text_add(&line, ", owned by ");
	say_owner(&line, report, table);
	bh_page_line(&report->page, BH_BOLD, "%s", bh_text_string(&line));
	bh_page_line(&report->page, BH_PLAIN, "memory    %s in %s %s",
		     bh_show_size(ets->memory_bytes).text, bh_show_count(ets->row_count).text,
		     bh_plural(ets->row_count, "row", "rows"));
	if (bh_known(table->binary_bytes))
		bh_page_line(&report->page, BH_PLAIN,
			     "binaries  %s more, which ets:info does not show",
			     bh_show_size(table->binary_bytes).text);
	if (bh_known(ets->deleted_count))
		bh_page_line(&report->page, BH_PLAIN, "deleted   %s %s of %s %s below",
			     bh_show_count(ets->deleted_count).text,
			     bh_plural(ets->deleted_count, "row", "rows"),
			     bh_show_size(ets->deleted_bytes).text,
			     bh_plural(ets->deleted_count, "stays while it is fixed, and counts",
				       "stay while it is fixed, and count"));
	if (ets->is_compressed && table->contents->row_count)
		bh_page_prose(&report->page, "note      ",
			      "Its rows are compressed. Holders, shapes and repeats have their "
			      "sizes once "
			      "decompressed, which may exceed the table's.");
	if (!table->contents->row_count)
		return;
	print_rows(report, table->contents);
	bh_report_holders(report, &table->contents->detail);
	bh_report_shapes(report, &table->contents->detail);
	if (table->contents->repeats.count)
		print_repeats(report, table->contents);
}
