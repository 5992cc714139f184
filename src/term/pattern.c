#include "term/pattern.h"

#include "base/utf8.h"

#include <ctype.h>
#include <tommath.h>

#define DIGITS "0123456789"
#define SMALL_BITS 59 // and a sign
#define MOST_BLANKS 100000

struct parser {
	const char *whole, *at;
};

struct bh_error *bh_syntax_error(const char *whole, const char *at, const char *expected)
{
	size_t column = 1;
	for (const char *next = whole; next < at; next++)
		column += (*next & 0xc0) != 0x80;
	return bh_error_create(BH_USAGE, "expected %s at character %zu: %.*s <-- here%s%s",
			       expected, column, (int)(at - whole), whole, *at ? " " : "", at);
}

static struct bh_error *expected(const struct parser *parser, const char *what)
{
	return bh_syntax_error(parser->whole, parser->at, what);
}

static bool eat(struct parser *parser, const char *text)
{
	parser->at += strspn(parser->at, " \t\n");
	if (!bh_starts_with(parser->at, text))
		return false;
	parser->at += strlen(text);
	return true;
}

// After the backslash.
static uint32_t take_escape(const char **at)
{
	static const char letters[] = "nrtvbfeads";
	static const char meanings[] = "\n\r\t\v\b\f\033\a\177 ";
	const char *letter = strchr(letters, **at);
	uint32_t value = 0;
	if (**at == 'x' || **at == 'u') {
		bool has_braces = (*at)[1] == '{';
		int most = has_braces ? 6 : **at == 'u' ? 4 : 2;
		for (*at += 1 + has_braces; most-- && isxdigit((uint8_t) * *at); ++*at)
			value = value * 16 +
				(uint32_t)(**at <= '9' ? **at - '0' : (**at | 32) - 87);
		*at += has_braces && **at == '}';
		return (uint32_t)bh_min(value, 0x10ffff);
	}
	if (**at < '0' || **at > '7') {
		value = (uint8_t)(letter ? meanings[letter - letters] : **at);
		++*at;
		return value;
	}
	for (int most = 3; most-- && **at >= '0' && **at <= '7'; ++*at)
		value = value * 8 + (uint32_t)(**at - '0');
	return value;
}

struct bh_error *bh_take_quoted(bh_text *out, const char *whole, const char **at)
{
	char quote = *(*at)++;
	while (**at != quote) {
		if (!**at || (**at == '\\' && !(*at)[1]))
			return bh_syntax_error(whole, *at + strlen(*at), "a closing quote");
		char next = *(*at)++;
		if (next == '\\')
			bh_text_add_utf8(out, take_escape(at));
		else
			BH_PUSH(*out, next);
	}
	++*at;
	bh_text_string(out);
	return NULL;
}

static void set_integer(struct bh_pattern *pattern, const char *digits, bool is_negative)
{
	mp_int number;
	if (mp_init(&number) || mp_read_radix(&number, digits, 10))
		bh_out_of_memory(0);
	pattern->kind = BH_INTEGER_PATTERN;
	pattern->is_negative = is_negative;
	uint64_t low = mp_get_mag_u64(&number);
	if (mp_count_bits(&number) <= SMALL_BITS + 1 &&
	    low < ((uint64_t)1 << SMALL_BITS) + is_negative)
		pattern->small = bh_make_small(is_negative ? -(int64_t)low : (int64_t)low);
	size_t words = mp_pack_count(&number, 0, BH_WORD);
	BH_RESERVE(pattern->text, (words + 1) * BH_WORD);
	if (mp_pack(pattern->text.at, words, NULL, MP_LSB_FIRST, BH_WORD, MP_NATIVE_ENDIAN, 0,
		    &number))
		bh_out_of_memory(0);
	pattern->text.count = words * BH_WORD;
	mp_clear(&number);
}

static void take_number(struct parser *parser, struct bh_pattern *pattern)
{
	const char *start = parser->at;
	BH_AUTO_TEXT bh_text digits = {0};
	for (parser->at += *start == '-'; *parser->at && strchr(DIGITS "_", *parser->at);
	     parser->at++) {
		if (*parser->at != '_')
			BH_PUSH(digits, *parser->at);
	}
	if (*parser->at != '.' || !isdigit((uint8_t)parser->at[1])) {
		set_integer(pattern, bh_text_string(&digits), *start == '-');
		return;
	}
	char *end = NULL;
	pattern->kind = BH_FLOAT_PATTERN;
	pattern->real = strtod(start, &end);
	parser->at = end;
}

static bool is_word(char character)
{
	return isalnum((uint8_t)character) || character & 0x80 ||
	       (character && strchr("_@?!", character));
}

static struct bh_error *take_atom(struct parser *parser, struct bh_pattern *pattern)
{
	bool has_colon = *parser->at == ':';
	parser->at += has_colon;
	pattern->kind = BH_ATOM_PATTERN;
	if (*parser->at == '\'' || *parser->at == '"')
		return bh_take_quoted(&pattern->text, parser->whole, &parser->at);
	pattern->is_alias = !has_colon && isupper((uint8_t)*parser->at);
	while (is_word(*parser->at) ||
	       (pattern->is_alias && *parser->at == '.' && isupper((uint8_t)parser->at[1])))
		BH_PUSH(pattern->text, *parser->at++);
	bh_text_string(&pattern->text);
	return pattern->text.count ? NULL : expected(parser, "a term");
}

static struct bh_error *take_binary(struct parser *parser, struct bh_pattern *pattern)
{
	pattern->kind = BH_BINARY_PATTERN;
	for (bool is_first = true; !eat(parser, ">>"); is_first = false) {
		if (!is_first && !eat(parser, ","))
			return expected(parser, "a comma or >>");
		eat(parser, "");
		char *end = NULL;
		unsigned long byte = strtoul(parser->at, &end, 10);
		if (*parser->at == '"') {
			BH_TRY(bh_take_quoted(&pattern->text, parser->whole, &parser->at));
			eat(parser, "/utf8");
		} else if (isdigit((uint8_t)*parser->at) && byte <= UINT8_MAX) {
			BH_PUSH(pattern->text, (char)byte);
			parser->at = end;
		} else {
			return expected(parser, "a byte or a string");
		}
	}
	return NULL;
}

// After the "<".
static struct bh_error *take_identity(struct parser *parser, struct bh_pattern *pattern,
				      const char *opening)
{
	const char *start = parser->at;
	parser->at += strspn(start, DIGITS ".");
	size_t size = (size_t)(parser->at - start);
	const char *dot = *opening == '<' ? memchr(start, '.', size) : memrchr(start, '.', size);
	if (!dot || !eat(parser, ">"))
		return expected(parser, "numbers with dots, and then >");
	pattern->kind = BH_IDENTITY_PATTERN;
	pattern->number = (uint32_t)strtoull(dot + 1, NULL, 10);
	bh_text_printf(&pattern->text, "%s%.*s>", opening, (int)size, start);
	return NULL;
}

static struct bh_pattern *add_child(struct bh_pattern *pattern, enum bh_pattern_kind kind)
{
	BH_PUSH(pattern->children, (struct bh_pattern){.kind = kind});
	return &BH_LAST(pattern->children);
}

static struct bh_error *take_record(struct parser *parser, struct bh_pattern *pattern)
{
	pattern->kind = BH_RECORD_PATTERN;
	BH_TRY(take_atom(parser, add_child(pattern, BH_ATOM_PATTERN)));
	if (eat(parser, ":"))
		BH_TRY(take_atom(parser, add_child(pattern, BH_ATOM_PATTERN)));
	return eat(parser, "{") && eat(parser, "}") ? NULL : expected(parser, "{}");
}

// The recursion below ends at BH_DEEPEST_PATTERN.
// NOLINTBEGIN(misc-no-recursion)

static struct bh_error *take(struct parser *parser, struct bh_pattern *pattern, unsigned depth);

static struct bh_error *take_child(struct parser *parser, struct bh_pattern *pattern,
				   unsigned depth)
{
	return take(parser, add_child(pattern, BH_ANY_PATTERN), depth + 1);
}

// A shape writes thirteen blanks as "_ x13".
static struct bh_error *take_tuple(struct parser *parser, struct bh_pattern *pattern,
				   unsigned depth)
{
	pattern->kind = BH_TUPLE_PATTERN;
	while (!eat(parser, "}")) {
		if (pattern->children.count && !eat(parser, ","))
			return expected(parser, "a comma or }");
		BH_TRY(take_child(parser, pattern, depth));
		if (BH_LAST(pattern->children).kind != BH_ANY_PATTERN || !eat(parser, "x"))
			continue;
		char *end = NULL;
		unsigned long count = strtoul(parser->at, &end, 10);
		if (!count || count > MOST_BLANKS)
			return expected(parser, "a count of elements");
		for (parser->at = end; --count;)
			add_child(pattern, BH_ANY_PATTERN);
	}
	return NULL;
}

static struct bh_error *take_list(struct parser *parser, struct bh_pattern *pattern, unsigned depth)
{
	pattern->kind = BH_LIST_PATTERN;
	if (eat(parser, "]"))
		return NULL;
	do {
		BH_TRY(take_child(parser, pattern, depth));
	} while (eat(parser, ","));
	if (eat(parser, "|"))
		BH_TRY(take_child(parser, pattern, depth));
	else
		add_child(pattern, BH_LIST_PATTERN);
	return eat(parser, "]") ? NULL : expected(parser, "a comma or ]");
}

// After the brace. A key alone, as a shape has it, may have any value.
static struct bh_error *take_pairs(struct parser *parser, struct bh_pattern *pattern,
				   unsigned depth)
{
	pattern->kind = BH_MAP_PATTERN;
	for (bool is_first = true; !eat(parser, "}"); is_first = false) {
		if (!is_first && !eat(parser, ","))
			return expected(parser, "a comma or }");
		if (eat(parser, "..."))
			continue;
		BH_TRY(take_child(parser, pattern, depth));
		bool has_arrow = eat(parser, "=>") || eat(parser, ":=");
		bool has_colon = !has_arrow && eat(parser, ":");
		if (has_colon && BH_LAST(pattern->children).kind == BH_TEXT_PATTERN)
			BH_LAST(pattern->children).kind = BH_ATOM_PATTERN;
		if (has_arrow || has_colon)
			BH_TRY(take_child(parser, pattern, depth));
		else
			add_child(pattern, BH_ANY_PATTERN);
	}
	return NULL;
}

static struct bh_error *take_struct(struct parser *parser, struct bh_pattern *pattern,
				    unsigned depth)
{
	bh_text_add(&add_child(pattern, BH_ATOM_PATTERN)->text, "__struct__");
	BH_TRY(take_child(parser, pattern, depth));
	return eat(parser, "{") ? take_pairs(parser, pattern, depth) : expected(parser, "{");
}

static struct bh_error *take(struct parser *parser, struct bh_pattern *pattern, unsigned depth)
{
	if (depth == BH_DEEPEST_PATTERN)
		return expected(parser, "a term that is less deep");
	if (eat(parser, "{"))
		return take_tuple(parser, pattern, depth);
	if (eat(parser, "["))
		return take_list(parser, pattern, depth);
	if (eat(parser, "#{") || eat(parser, "%{"))
		return take_pairs(parser, pattern, depth);
	if (eat(parser, "%"))
		return take_struct(parser, pattern, depth);
	if (eat(parser, "<<"))
		return take_binary(parser, pattern);
	if (eat(parser, "<") || eat(parser, "#PID<"))
		return take_identity(parser, pattern, "<");
	if (eat(parser, "#Port<"))
		return take_identity(parser, pattern, "#Port<");
	if (eat(parser, "#Ref<") || eat(parser, "#Reference<"))
		return take_identity(parser, pattern, "#Ref<");
	if (eat(parser, "#"))
		return take_record(parser, pattern);
	if (*parser->at == '"' || bh_starts_with(parser->at, "~c\"")) {
		pattern->kind = eat(parser, "~c") ? BH_CHARLIST_PATTERN : BH_TEXT_PATTERN;
		return bh_take_quoted(&pattern->text, parser->whole, &parser->at);
	}
	if (isdigit((uint8_t)parser->at[*parser->at == '-']))
		take_number(parser, pattern);
	else if (*parser->at == '_' && !is_word(parser->at[1]))
		parser->at++;
	else
		return take_atom(parser, pattern);
	return NULL;
}

void bh_pattern_deinit(struct bh_pattern *pattern)
{
	BH_EACH(child, pattern->children)
		bh_pattern_deinit(child);
	free(pattern->children.at);
	bh_text_deinit(&pattern->text);
	*pattern = (struct bh_pattern){0};
}

// NOLINTEND(misc-no-recursion)

struct bh_error *bh_pattern_take(struct bh_pattern *pattern, const char *whole, const char **at)
{
	struct parser parser = {.whole = whole, .at = *at};
	*pattern = (struct bh_pattern){0};
	BH_TRY(take(&parser, pattern, 0));
	eat(&parser, "");
	*at = parser.at;
	return NULL;
}

struct bh_error *bh_pattern_init(struct bh_pattern *pattern, const char *text)
{
	const char *at = text;
	BH_TRY(bh_pattern_take(pattern, text, &at));
	return *at ? bh_syntax_error(text, at, "the end of the term") : NULL;
}
