#include "output/text/page.h"

#include "base/units.h"
#include "base/utf8.h"

#include <stdarg.h>

#define WIDEST_PADDING 56 // one long cell does not push all the others aside

void bh_page_write(const struct bh_page *page, enum bh_ink ink, const char *text)
{
	static const char *const codes[] = {"", "1", "2", "1;31", "1;32", "1;33"};
	BH_AUTO_TEXT bh_text safe = {0};
	bh_text_escape(&safe, bh_bytes_of(text), 0);
	if (ink && page->has_colour)
		fprintf(page->out, "\033[%sm%s\033[0m", codes[ink], bh_text_string(&safe));
	else
		fputs(bh_text_string(&safe), page->out);
}

void bh_page_line(const struct bh_page *page, enum bh_ink ink, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	BH_AUTO_FREE char *text = bh_vformat(format, arguments);
	va_end(arguments);
	bh_page_write(page, ink, text);
	fputc('\n', page->out);
}

// A number stays with the word after it.
static size_t word_length(const char *text)
{
	size_t length = strcspn(text, " ");
	bool is_number = length && strspn(text, "0123456789.,") == length && text[length];
	return is_number ? length + 1 + strcspn(text + length + 1, " ") : length;
}

void bh_page_prose(const struct bh_page *page, const char *lead, const char *text)
{
	int indent = (int)strlen(lead);
	size_t room = bh_max(bh_less(page->width, (uint64_t)indent), 30);
	for (bool is_first = true; *text; is_first = false) {
		size_t length = word_length(text);
		for (size_t next = length;
		     text[next] && (next += 1 + word_length(text + next + 1)) <= room;)
			length = next;
		bh_page_line(page, BH_PLAIN, "%*s%.*s", indent, is_first ? lead : "", (int)length,
			     text);
		text += length + (text[length] == ' ');
	}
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

void bh_table_size(struct bh_table *table, uint64_t bytes)
{
	bh_table_cell(table, bh_show_size(bytes).text);
}

void bh_table_count(struct bh_table *table, uint64_t count)
{
	bh_table_cell(table, bh_show_count(count).text);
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
		bool is_right = table->headings[i][0] == '>';
		const char *text = cells ? cells[i] : table->headings[i] + is_right;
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
		widths[count] = strlen(table->headings[count]) - (table->headings[count][0] == '>');
	for (size_t i = 0; count && i < table->cells.count; i++)
		widths[i % count] = bh_max(widths[i % count],
					   bh_min(characters(table->cells.at[i]), WIDEST_PADDING));
	print_row(table, page, widths, NULL);
	for (size_t i = 0; count && i + count <= table->cells.count; i += count)
		print_row(table, page, widths, table->cells.at + i);
	bh_strings_deinit(&table->cells);
}
