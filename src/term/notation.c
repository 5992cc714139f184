#include "term/notation.h"

#include "base/utf8.h"

#include <math.h>
#include <stdio.h>
#include <tommath.h>

#define ELIXIR_PREFIX "Elixir."
#define MAYBE_RELEASE 27
#define NATIVE_FLOAT_RELEASE 25 // before it, a fraction of one digit got its exponent sooner
#define ONE_PASS_RELEASE 28 // the first character that is wrong decides that a binary is no text
#define LONGEST_CHARACTER 4
#define DIGITS_IN_WORD 20

static const char controls[] = "\n\r\t\v\b\f\033\177\a";
static const char control_letters[] = "nrtvbfeda";

// Among the first `count` of the controls.
static const char *find_control(int64_t character, size_t count)
{
	return character > 0 && character < 128 ? memchr(controls, (int)character, count) : NULL;
}

// Erlang's shell takes only Latin-1 for text, unless it is started with +pc.
bool bh_is_string_character(struct bh_notation notation, int64_t character)
{
	return (character >= ' ' && character <= '~') || find_control(character, 7) ||
	       (notation.is_elixir ? character == '\a' : character >= 0xa0 && character <= 0xff);
}

void bh_write_character(bh_text *out, struct bh_notation notation, uint32_t character,
			uint32_t following, char quote)
{
	const char *control = find_control(character, 8 + notation.is_elixir);
	if (control)
		bh_text_printf(out, "\\%c", control_letters[control - controls]);
	else if (character == (uint32_t)quote || character == '\\' ||
		 (notation.is_elixir && character == '#' && following == '{'))
		bh_text_printf(out, "\\%c", (char)character);
	else if (bh_is_printable(character))
		bh_text_add_utf8(out, character);
	else if (!notation.is_elixir)
		bh_text_printf(out, character < 0xa0 ? "\\%03o" : "\\x{%X}", character);
	else if (!character)
		bh_text_add(out, "\\0");
	else if (character < 0xa0)
		bh_text_printf(out, "\\x%02X", character);
	else
		bh_text_printf(out, character <= 0xffff ? "\\u%04X" : "\\u{%X}", character);
}

// A byte that is not UTF-8 is taken as Latin-1.
static uint32_t take_character(struct bh_bytes *text, bool is_utf8)
{
	uint32_t character = 0;
	size_t size = is_utf8 ? bh_decode_utf8(*text, &character) : 0;
	if (!size)
		character = (uint8_t)text->at[size++];
	*text = (struct bh_bytes){text->at + size, text->size - size};
	return character;
}

static void write_quoted(bh_text *out, struct bh_notation notation, struct bh_bytes text,
			 bool is_utf8, char quote)
{
	BH_PUSH(*out, quote);
	while (text.size) {
		uint32_t character = take_character(&text, is_utf8);
		bh_write_character(out, notation, character, text.size ? (uint8_t)*text.at : 0,
				   quote);
	}
	BH_PUSH(*out, quote);
}

// Before the first byte that is not UTF-8.
static bool has_wide_character(struct bh_notation notation, struct bh_bytes text)
{
	uint32_t character = 0;
	for (size_t size; text.size && (size = bh_decode_utf8(text, &character));
	     text = (struct bh_bytes){text.at + size, text.size - size}) {
		if (!bh_is_string_character(notation, character))
			return true;
	}
	return false;
}

bool bh_write_binary_text(bh_text *out, struct bh_notation notation, struct bh_bytes bytes,
			  bool is_whole)
{
	struct bh_bytes text = bytes;
	bool is_utf8 = bh_is_utf8(text);
	for (int cut = 1; !is_whole && !is_utf8 && cut < LONGEST_CHARACTER && text.size; cut++) {
		text.size--;
		is_utf8 = bh_is_utf8(text);
	}
	text = is_utf8 ? text : bytes;
	bool is_ascii = true;
	for (struct bh_bytes rest = text; rest.size;) {
		uint32_t character = take_character(&rest, is_utf8);
		bool is_wide = notation.is_elixir && character >= 0x7f &&
			       (character == 0x7f || character >= 0xa0) && character != 0xfffe &&
			       character != 0xffff;
		if (!bh_is_string_character(notation, character) && !is_wide)
			return false;
		is_ascii &= character < 0x80;
	}
	if (!is_utf8 && (notation.is_elixir || (notation.release >= ONE_PASS_RELEASE &&
						has_wide_character(notation, text))))
		return false;
	bh_text_add(out, notation.is_elixir ? "" : "<<");
	write_quoted(out, notation, text, is_utf8, '"');
	if (!notation.is_elixir)
		bh_text_printf(out, "%s%s", is_utf8 && !is_ascii ? "/utf8" : "",
			       is_whole ? ">>" : "");
	return true;
}

static bool is_among(struct bh_bytes name, const char *words)
{
	for (const char *word = words; *word; word += strspn(word, " ")) {
		size_t size = strcspn(word, " ");
		if (size == name.size && !memcmp(word, name.at, size))
			return true;
		word += size;
	}
	return false;
}

static bool is_lower(uint32_t character)
{
	return (character >= 'a' && character <= 'z') ||
	       (character >= 0xdf && character <= 0xff && character != 0xf7);
}

static bool is_upper(uint32_t character)
{
	return (character >= 'A' && character <= 'Z') ||
	       (character >= 0xc0 && character <= 0xde && character != 0xd7);
}

static bool is_word(struct bh_bytes name, bool is_elixir)
{
	uint32_t first = name.size ? take_character(&name, true) : 0;
	bool is_valid = is_lower(first) || (is_elixir && (is_upper(first) || first == '_'));
	while (is_valid && name.size) {
		uint32_t next = take_character(&name, true);
		is_valid = is_lower(next) || is_upper(next) || (next >= '0' && next <= '9') ||
			   next == '_' || next == '@' ||
			   (is_elixir && !name.size && (next == '?' || next == '!'));
	}
	return is_valid;
}

static bool is_alias(struct bh_bytes name)
{
	if (!bh_bytes_begin(name, ELIXIR_PREFIX))
		return bh_bytes_are(name, "Elixir");
	for (size_t i = strlen(ELIXIR_PREFIX); i < name.size; i++) {
		uint8_t next = (uint8_t)name.at[i];
		bool is_inner = is_lower(next) || (next >= '0' && next <= '9') || next == '_' ||
				next == '.';
		if (next >= 0x80 || !(is_upper(next) || (name.at[i - 1] != '.' && is_inner)))
			return false;
	}
	return name.at[name.size - 1] != '.';
}

bool bh_write_key(bh_text *out, struct bh_bytes name)
{
	if (is_word(name, true) ||
	    is_among(name,
		     "+ - * / ++ -- ** <> == != === !== < > <= >= && || ! ^ = =~ |> <- | & @ "
		     ". .. ... -> <<< >>> &&& ||| +++ --- <<~ ~>> <~ ~> <~> \\\\ % %{} {} <<>>"))
		bh_text_append(out, name.at, name.size);
	else
		write_quoted(out, (struct bh_notation){.is_elixir = true}, name, true, '"');
	return !bh_bytes_begin(name, ELIXIR_PREFIX);
}

void bh_write_atom(bh_text *out, struct bh_notation notation, struct bh_bytes name)
{
	if (notation.is_elixir && is_alias(name)) {
		size_t skip = bh_bytes_are(name, "Elixir") || bh_bytes_are(name, "Elixir.Elixir") ||
					      bh_bytes_begin(name, "Elixir.Elixir.")
				      ? 0
				      : strlen(ELIXIR_PREFIX);
		bh_text_append(out, name.at + skip, name.size - skip);
	} else if (notation.is_elixir) {
		bh_text_add(out, is_among(name, "nil true false") ? "" : ":");
		bh_write_key(out, name);
	} else if (is_word(name, false) &&
		   !is_among(name, "after and andalso band begin bnot bor bsl bsr bxor case catch "
				   "cond div end fun if let not of or orelse receive rem try when "
				   "xor") &&
		   !(notation.release >= MAYBE_RELEASE && is_among(name, "maybe else"))) {
		bh_text_append(out, name.at, name.size);
	} else {
		write_quoted(out, notation, name, true, '\'');
	}
}

// The fewest digits that read back the same, with an exponent where that is shorter.
void bh_write_float(bh_text *out, struct bh_notation notation, double value)
{
	char text[40];
	double size = fabs(value);
	bh_text_add(out, signbit(value) ? "-" : "");
	if (size == 0 || (notation.is_elixir && size < 1e16 && size == (double)(int64_t)size)) {
		bh_text_printf(out, "%.1f", size);
		return;
	}
	for (int precision = 0; precision <= 16; precision++) {
		snprintf(text, sizeof(text), "%.*e", precision, size);
		if (strtod(text, NULL) == size)
			break;
	}
	char *exponent = strchr(text, 'e');
	int place = (int)strtol(exponent + 1, NULL, 10) + 1;
	*exponent = '\0';
	if (text[1])
		memmove(text + 1, text + 2, strlen(text + 1));
	int length = (int)strlen(text);
	int exponent_cost =
		snprintf(NULL, 0, "%d", place - 1) + 2 +
		(length == 1 && (place > 0 || notation.release >= NATIVE_FLOAT_RELEASE));
	static const char zeros[] = "00000000";
	if (place > 0 && place < length)
		bh_text_printf(out, "%.*s.%s", place, text, text + place);
	else if (place <= 0 && 2 - place <= exponent_cost)
		bh_text_printf(out, "0.%.*s%s", -place, zeros, text);
	else if (place > 0 && place - length + 2 <= exponent_cost && size < 0x1p53)
		bh_text_printf(out, "%s%.*s.0", text, place - length, zeros);
	else
		bh_text_printf(out, "%c.%se%d", text[0], length == 1 ? "0" : text + 1, place - 1);
}

void bh_write_magnitude(bh_text *out, const uint64_t *words, size_t count)
{
	size_t size = count * DIGITS_IN_WORD + 2;
	BH_AUTO_FREE char *digits = bh_alloc(size, 1);
	mp_int number;
	if (mp_init(&number) ||
	    mp_unpack(&number, count, MP_LSB_FIRST, sizeof(*words), MP_NATIVE_ENDIAN, 0, words) ||
	    mp_to_radix(&number, digits, size, NULL, 10))
		bh_out_of_memory(0);
	mp_clear(&number);
	bh_text_add(out, digits);
}
