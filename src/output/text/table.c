#include "output/text/table.h"

#include "base/utf8.h"
#include "tables/cell.h"

#define WIDEST_PADDING 56 // one long cell does not push all the others aside

static size_t column_count(const struct bh_table *table)
{
	size_t count = 0;
	while (table->headings[count])
		count++;
	return count;
}

void bh_table_column(struct bh_table *table, const char *heading, bool is_right)
{
	size_t index = column_count(table);
	table->headings[index] = heading;
	table->is_right[index] = is_right;
}

void bh_table_init(struct bh_table *table, const struct bh_row_kind *kind, unsigned width)
{
	*table = (struct bh_table){0};
	for (unsigned place = 1; place <= kind->column_count; place++) {
		size_t index = column_count(table);
		BH_EACH_COLUMN(column, kind) {
			if (column->place != place || width < column->least_width)
				continue;
			(column->heading ? table->columns : table->notes)[index] = column;
			if (column->heading)
				bh_table_column(table, column->heading, column->type <= BH_SIGNED);
		}
	}
}

void bh_table_add(struct bh_table *table, const struct bh_spelling *spelling, const void *row)
{
	BH_AUTO_TEXT bh_text text = {0};
	for (size_t i = 0; table->headings[i]; i++) {
		bh_say_cell(&text, spelling, table->columns[i], row);
		bh_table_take(table, &text);
	}
	for (size_t at = 0; table->headings[at]; at++) {
		text.count = 0;
		if (table->notes[at])
			bh_say_cell(&text, spelling, table->notes[at], row);
		if (!text.count)
			continue;
		BH_AUTO_FREE char *note = bh_format("  e.g. %s", bh_text_string(&text));
		bh_table_note(table, table->headings[at], note);
	}
}

void bh_table_note(struct bh_table *table, const char *heading, const char *text)
{
	for (size_t i = 0; table->headings[i]; i++)
		bh_table_cell(table, strcmp(table->headings[i], heading) != 0 ? "" : text);
}

void bh_table_cell(struct bh_table *table, const char *text)
{
	bh_text safe = {0};
	bh_text_escape(&safe, bh_bytes_of(text), 0);
	BH_PUSH(table->cells, bh_text_take(&safe));
}

void bh_table_take(struct bh_table *table, bh_text *text)
{
	bh_table_cell(table, bh_text_string(text));
	text->count = 0;
}

static size_t characters(const char *text)
{
	size_t count = 0;
	for (; *text; text++)
		count += (*text & 0xc0) != 0x80;
	return count;
}

static void print_row(const struct bh_table *table, const struct bh_page *page,
		      const size_t *widths, char *const *cells)
{
	BH_AUTO_TEXT bh_text line = {0};
	for (size_t i = 0; table->headings[i]; i++) {
		bool is_right = table->is_right[i];
		const char *text = cells ? cells[i] : table->headings[i];
		int padding = (int)bh_less(widths[i], characters(text));
		bh_text_printf(&line, "  %*s%s%*s", is_right ? padding : 0, "", text,
			       is_right ? 0 : padding, "");
	}
	while (line.count && BH_LAST(line) == ' ')
		line.count--;
	bh_page_line(page, cells ? BH_PLAIN : BH_DIM, "%s", bh_text_string(&line));
}

void bh_table_print(struct bh_table *table, const struct bh_page *page)
{
	size_t widths[BH_MOST_COLUMNS] = {0};
	size_t count = 0;
	for (; table->headings[count]; count++)
		widths[count] = strlen(table->headings[count]);
	for (size_t i = 0; count && i < table->cells.count; i++)
		widths[i % count] = bh_max(widths[i % count],
					   bh_min(characters(table->cells.at[i]), WIDEST_PADDING));
	print_row(table, page, widths, NULL);
	for (size_t i = 0; count && i + count <= table->cells.count; i += count)
		print_row(table, page, widths, table->cells.at + i);
	bh_strings_deinit(&table->cells);
}
