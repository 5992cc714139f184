#include "output/text/page.h"

#include "base/units.h"
#include "base/utf8.h"

#include <stdarg.h>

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

void bh_page_inked_prose(const struct bh_page *page, enum bh_ink lead_ink, const char *lead,
			 enum bh_ink ink, const char *text)
{
	int indent = (int)strlen(lead);
	size_t room = bh_max(bh_less(page->width, (uint64_t)indent), 30);
	for (bool is_first = true; *text; is_first = false) {
		size_t length = word_length(text);
		for (size_t next = length;
		     text[next] && (next += 1 + word_length(text + next + 1)) <= room;)
			length = next;
		if (is_first)
			bh_page_write(page, lead_ink, lead);
		bh_page_line(page, ink, "%*s%.*s", is_first ? 0 : indent, "", (int)length, text);
		text += length + (text[length] == ' ');
	}
}

void bh_page_prose(const struct bh_page *page, const char *lead, const char *text)
{
	bh_page_inked_prose(page, BH_PLAIN, lead, BH_PLAIN, text);
}
