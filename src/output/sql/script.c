#include "output/sql/script.h"

#include "base/file.h"
#include "base/units.h"
#include "base/utf8.h"
#include "source/file/input.h"

#include <ctype.h>
#include <sys/stat.h>
#include <unistd.h>

#define LARGEST_SCRIPT (16 * BH_MIB)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define CONTEXT 60 // bytes on each side of a place

static uint64_t most_bytes(struct bh_bytes start)
{
	(void)start;
	return LARGEST_SCRIPT;
}

static struct bh_error *read_whole(int fd, bh_text *script)
{
	struct stat status;
	if (fstat(fd, &status))
		return bh_error_system("cannot read it");
	size_t size = (size_t)status.st_size;
	if (size > LARGEST_SCRIPT)
		return bh_error_create(BH_TOO_LARGE, "it is over the %s that statements may be",
				       bh_show_size(LARGEST_SCRIPT).text);
	BH_RESERVE(*script, size + 1);
	if (!bh_file_read_at(fd, 0, script->at, size))
		return bh_error_system("cannot read it");
	script->count = size;
	return NULL;
}

struct bh_error *bh_script_load(const char *path, bh_text *script)
{
	struct bh_input input;
	BH_TRY(bh_input_open(&input, path, most_bytes, 0));
	struct bh_error *error = read_whole(input.fd, script);
	close(input.fd);
	BH_TRY(error);
	const char *text = bh_text_string(script);
	if (strlen(text) < script->count || !bh_is_utf8(bh_bytes_of(text)))
		return bh_error_hint(
			bh_error_create(BH_FAILED, "it is not text in UTF-8"),
			"`iconv -f UTF-16 -t UTF-8`, or with another -f, converts it.");
	return NULL;
}

const char *bh_script_skip(const char *text)
{
	for (const char *before = NULL; text != before;) {
		before = text;
		text += strspn(text, " \t\r\n\f;");
		text += bh_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
		text += bh_starts_with(text, "--") ? strcspn(text, "\r\n") : 0;
		if (bh_starts_with(text, "/*")) {
			const char *end = strstr(text + 2, "*/");
			text = end ? end + 2 : text + strlen(text);
		}
	}
	return text;
}

static bool is_of_word(char character)
{
	return isalnum((uint8_t)character) || character == '_';
}

const char *bh_script_find_culprit(const char *statement, const char *message)
{
	if (!strcmp(message, "incomplete input")) {
		const char *end = statement + strlen(statement);
		while (end > statement && isspace((uint8_t)end[-1]))
			end--;
		return end;
	}
	const char *name = strstr(message, ": ");
	if (!name || !name[2])
		return NULL;
	name += 2;
	for (const char *at = statement; (at = strstr(at, name)); at++) {
		if ((at == statement || !is_of_word(at[-1])) && !is_of_word(at[strlen(name)]))
			return at;
	}
	return NULL;
}

static bool is_inside_character(char byte)
{
	return (byte & 0xc0) == 0x80;
}

static unsigned count_characters(const char *from, const char *to)
{
	unsigned count = 0;
	for (; from < to; from++)
		count += !is_inside_character(*from);
	return count;
}

static void put_shown(bh_text *out, const char *from, const char *to)
{
	BH_AUTO_FREE char *text = bh_format("%.*s", (int)(to - from), from);
	for (char *tab = text; (tab = strchr(tab, '\t'));)
		*tab = ' ';
	bh_text_escape(out, bh_bytes_of(text), 0);
}

struct bh_script_excerpt bh_script_excerpt(const char *script, const char *place)
{
	struct bh_script_excerpt excerpt = {.line = 1};
	const char *start =
		script + (bh_starts_with(script, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
	for (const char *at = start; at < place; at++) {
		if (*at == '\n') {
			excerpt.line++;
			start = at + 1;
		}
	}
	excerpt.column = count_characters(start, place) + 1;
	const char *end = place + strcspn(place, "\r\n");
	const char *from = place - bh_min((size_t)(place - start), CONTEXT);
	const char *to = place + bh_min((size_t)(end - place), CONTEXT);
	while (from < place && is_inside_character(*from))
		from++;
	while (is_inside_character(*to))
		to++;
	bh_text text = {0};
	bh_text_add(&text, from > start ? "..." : "");
	put_shown(&text, from, place);
	const char *before = bh_text_string(&text);
	excerpt.indent = (int)count_characters(before, before + text.count);
	put_shown(&text, place, to);
	bh_text_add(&text, to < end ? "..." : "");
	excerpt.text = bh_text_take(&text);
	return excerpt;
}
