#include "base/utf8.h"

size_t bh_decode_utf8(struct bh_bytes text, uint32_t *character)
{
	static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
	uint8_t first = (uint8_t)text.at[0];
	size_t size = (size_t)__builtin_clz(~((uint32_t)first << 24));
	*character = first & 0x7fU >> size;
	if (!size)
		return 1;
	if (size == 1 || size > 4 || size > text.size)
		return 0;
	for (size_t i = 1; i < size; i++) {
		if ((text.at[i] & 0xc0) != 0x80)
			return 0;
		*character = *character << 6 | (text.at[i] & 0x3f);
	}
	bool is_surrogate = *character >= 0xd800 && *character < 0xe000;
	return *character >= least[size] && *character <= 0x10ffff && !is_surrogate ? size : 0;
}

bool bh_is_printable(uint32_t character)
{
	return character >= ' ' && !(character >= 0x7f && character < 0xa0) &&
	       !(character >= 0xd800 && character < 0xe000) &&
	       !(character >= 0x2028 && character <= 0x202e) &&
	       !(character >= 0x2066 && character <= 0x2069) && (character & 0xfffe) != 0xfffe;
}

void bh_text_add_utf8(bh_text *text, uint32_t character)
{
	int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
	BH_PUSH(*text, (char)((more ? 0xff80 >> more : 0) | character >> 6 * more));
	while (more--)
		BH_PUSH(*text, (char)(0x80 | (character >> 6 * more & 0x3f)));
}

void bh_text_escape(bh_text *out, struct bh_bytes text, char quote)
{
	for (size_t at = 0; at < text.size;) {
		uint32_t character = 0;
		size_t size =
			bh_decode_utf8((struct bh_bytes){text.at + at, text.size - at}, &character);
		if (!size || !bh_is_printable(character)) {
			bh_text_printf(out, "\\x{%X}", size ? character : (uint8_t)text.at[at]);
		} else {
			if (quote && (character == (uint32_t)quote || character == '\\'))
				BH_PUSH(*out, '\\');
			bh_text_append(out, text.at + at, size);
		}
		at += size ? size : 1;
	}
}

json_t *bh_json_text(struct bh_bytes text)
{
	json_t *json = text.at ? json_stringn(text.at, text.size) : json_null();
	if (json)
		return json;
	BH_AUTO_TEXT bh_text escaped = {0};
	bh_text_escape(&escaped, text, 0);
	return json_string(bh_text_string(&escaped));
}

bool bh_is_utf8(struct bh_bytes text)
{
	uint32_t character = 0;
	for (size_t size = 1; text.size && size;
	     text = (struct bh_bytes){text.at + size, text.size - size})
		size = bh_decode_utf8(text, &character);
	return !text.size;
}
