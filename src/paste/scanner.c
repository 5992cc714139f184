#include "paste/scanner.h"

#include <ctype.h>

#define LONGEST_ATOM 2048 // 255 characters, escaped
#define LONGEST_IDENTITY 40

static size_t escape_length(struct bh_bytes text)
{
	if (!bh_bytes_begin(text, "\033["))
		return 1;
	size_t length = 2;
	while (length < text.size && text.at[length] >= ' ' && text.at[length] < '@')
		length++;
	return bh_min(length + 1, text.size);
}

void bh_scan_clean(bh_text *out, struct bh_bytes text)
{
	bool is_margin = true;
	char last = 0; // that was not white space
	for (size_t at = 0, length = 1; at < text.size; at += length, length = 1) {
		struct bh_bytes rest = {text.at + at, text.size - at};
		char next = *rest.at;
		if (next == '\033') {
			length = escape_length(rest);
		} else if (next == '\xc2' && bh_bytes_begin(rest, "\u00a0")) {
			BH_PUSH(*out, ' ');
			length = strlen("\u00a0");
		} else if (next == '\xe2' && bh_bytes_begin(rest, "\u2026")) {
			bh_text_add(out, "...");
			length = strlen("\u2026");
		} else if (next == '>' && is_margin && last != '=' && !isdigit((uint8_t)last)) {
			// A quotation mark, since it does not finish a wrapped `=>` or pid.
		} else if (next && !(next == '\r' && rest.size > 1 &&
				     (rest.at[1] == '\n' || !rest.at[1]))) {
			// Without its zero bytes, the UTF-16 that PowerShell saves is ASCII.
			BH_PUSH(*out, next == '\r' ? '\n' : next);
			is_margin = BH_LAST(*out) == '\n' || (is_margin && next == ' ');
			last = isspace((uint8_t)next) ? last : next;
		}
	}
}

char bh_scan_peek(struct bh_scanner *scanner)
{
	if (scanner->is_stuck)
		return 0;
	while (scanner->at < scanner->end && isspace((uint8_t)*scanner->at))
		scanner->at++;
	return scanner->at < scanner->end ? *scanner->at : 0;
}

// The next character of the present word, which may be on the next line.
static char peek_within(struct bh_scanner *scanner)
{
	const char *gap = scanner->at;
	char next = bh_scan_peek(scanner);
	return gap == scanner->at || memchr(gap, '\n', (size_t)(scanner->at - gap)) ? next : ' ';
}

bool bh_scan_take(struct bh_scanner *scanner, const char *symbol)
{
	bh_scan_peek(scanner);
	struct bh_scanner ahead = *scanner;
	for (; *symbol; symbol++, ahead.at++) {
		if (bh_scan_peek(&ahead) != *symbol)
			return false;
	}
	*scanner = ahead;
	return true;
}

static bool take_ellipsis(struct bh_scanner *scanner)
{
	bool is_next = bh_scan_take(scanner, "...");
	scanner->is_elided |= is_next;
	return is_next;
}

static bool require(struct bh_scanner *scanner, bool condition)
{
	scanner->is_stuck |= !condition;
	return !scanner->is_stuck;
}

bool bh_scan_expect(struct bh_scanner *scanner, const char *symbol)
{
	return require(scanner, bh_scan_take(scanner, symbol));
}

bool bh_scan_number(struct bh_scanner *scanner, uint64_t *number)
{
	char next = bh_scan_peek(scanner);
	if (!require(scanner, isdigit((uint8_t)next)))
		return false;
	uint64_t value = 0;
	for (; isdigit((uint8_t)next) || next == '_'; scanner->at++, next = peek_within(scanner)) {
		if (next != '_')
			value = value < BH_SCAN_HUGE / 10 ? value * 10 + (uint64_t)(next - '0')
							  : BH_SCAN_HUGE;
	}
	// Without what follows it, a number may have lost digits.
	next = bh_scan_peek(scanner);
	if (require(scanner, next == ',' || next == '}'))
		*number = value;
	return !scanner->is_stuck;
}

// Escapes other than those of the quote and the backslash stay as they were printed.
static bool scan_quoted(struct bh_scanner *scanner, bh_text *text)
{
	char quote = *scanner->at;
	const char *end = scanner->at + bh_min((size_t)(scanner->end - scanner->at), LONGEST_ATOM);
	bool is_escaped = false;
	for (const char *at = scanner->at + 1; at < end; at++) {
		if (*at == '\n')
			continue;
		if (*at == quote && !is_escaped) {
			scanner->at = at + 1;
			return true;
		}
		if (is_escaped && (*at == quote || *at == '\\'))
			text->count--;
		BH_PUSH(*text, *at);
		is_escaped = !is_escaped && *at == '\\';
	}
	return require(scanner, false);
}

static bool is_word(char character)
{
	return isalnum((uint8_t)character) || (uint8_t)character >= 0x80 ||
	       (character && strchr("_@?!", character));
}

bool bh_scan_atom(struct bh_scanner *scanner, bh_text *text)
{
	bool has_colon = bh_scan_take(scanner, ":");
	char next = bh_scan_peek(scanner);
	if (next == '\'' || next == '"')
		return scan_quoted(scanner, text);
	if (!require(scanner, is_word(next) && !isdigit((uint8_t)next)))
		return false;
	size_t start = text->count;
	for (bool is_alias = isupper((uint8_t)next);
	     (is_word(next) || (is_alias && next == '.')) && text->count - start < LONGEST_ATOM;
	     scanner->at++, next = peek_within(scanner))
		BH_PUSH(*text, next);
	// As in MyApp.Native, which is the atom 'Elixir.MyApp.Native' unless it is a keyword's key.
	if (!has_colon && isupper((uint8_t)text->at[start]) && bh_scan_peek(scanner) != ':') {
		BH_AUTO_FREE char *alias = bh_format("Elixir.%s", bh_text_string(text) + start);
		text->count = start;
		bh_text_add(text, alias);
	}
	return true;
}

bool bh_scan_identity(struct bh_scanner *scanner, bh_text *text)
{
	if (bh_scan_take(scanner, "#Port"))
		bh_text_add(text, "#Port");
	else
		bh_scan_take(scanner, "#PID");
	if (!bh_scan_expect(scanner, "<"))
		return false;
	BH_PUSH(*text, '<');
	for (size_t left = LONGEST_IDENTITY; left; left--, scanner->at++) {
		char next = bh_scan_peek(scanner);
		if (!isdigit((uint8_t)next) && next != '.')
			break;
		BH_PUSH(*text, next);
	}
	BH_PUSH(*text, '>');
	return bh_scan_expect(scanner, ">");
}

bool bh_scan_open(struct bh_scanner *scanner, const char *bracket)
{
	scanner->is_fresh =
		!take_ellipsis(scanner) && ((*bracket == '#' && bh_scan_take(scanner, "%{")) ||
					    bh_scan_expect(scanner, bracket));
	return scanner->is_fresh;
}

static bool take_separator(struct bh_scanner *scanner)
{
	bool was_fresh = scanner->is_fresh;
	scanner->is_fresh = false;
	return was_fresh || bh_scan_take(scanner, ",") || bh_scan_take(scanner, "|");
}

bool bh_scan_element(struct bh_scanner *scanner, const char *bracket)
{
	bool is_separated = take_separator(scanner);
	while (take_ellipsis(scanner)) {
		if (bh_scan_take(scanner, "=>") && !bh_scan_take(scanner, "{...}"))
			bh_scan_take(scanner, "#{...}");
		take_separator(scanner);
		is_separated = true;
	}
	return !bh_scan_take(scanner, bracket) && require(scanner, is_separated);
}

bool bh_scan_field(struct bh_scanner *scanner)
{
	bool is_separated = take_separator(scanner);
	if (!take_ellipsis(scanner))
		return !bh_scan_take(scanner, "}") && require(scanner, is_separated);
	bh_scan_expect(scanner, "}");
	return false;
}
