#include "source/crash_dump/decode.h"

#include <endian.h>
#include <nettle/base16.h>
#include <nettle/base64.h>

#define LONGEST_USUAL BH_KIB

// clang-format off
// Each is 1 too high, which leaves 0 for all other characters.
static const uint8_t values[UINT8_MAX + 1] = {
	['A'] = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13,
		14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26,
	['a'] = 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39,
		40, 41, 42, 43, 44, 45, 46, 47, 48, 49, 50, 51, 52,
	['0'] = 53, 54, 55, 56, 57, 58, 59, 60, 61, 62, ['+'] = 63, ['/'] = 64};
// clang-format on

// Writes three bytes, and one more that means nothing. If a value is 0, bits above 24 are returned.
static inline uint32_t put_group(char *room, uint32_t first, uint32_t second, uint32_t third,
				 uint32_t fourth)
{
	uint32_t group = (first - 1) << 18 | (second - 1) << 12 | (third - 1) << 6 | (fourth - 1);
	uint32_t bytes = htobe32(group << 8);
	memcpy(room, &bytes, sizeof(bytes));
	return group >> 24;
}

// Most binaries in a heap are a few bytes, and for those a library's calls cost more than the
// decoding. False unless all the groups of four are plain base64.
static inline bool decode_groups(const uint8_t *at, size_t count, char *room)
{
	uint32_t wrong = 0;
	for (; count; count--, at += 4, room += 3)
		wrong |=
			put_group(room, values[at[0]], values[at[1]], values[at[2]], values[at[3]]);
	return !wrong;
}

size_t bh_decode_usual(struct bh_text_cursor text, uint64_t size, bh_text *out)
{
	size_t whole = (size - 1) / 3; // groups before the last, which may have padding
	if (!size || size > LONGEST_USUAL || whole >= bh_left(text) / 4 ||
	    (whole + 1) * 4 == bh_left(text) || text.at[(whole + 1) * 4] != '\n')
		return 0;
	BH_RESERVE(*out, (whole + 1) * 4);
	char *room = out->at + out->count;
	const uint8_t *last = (const uint8_t *)text.at + whole * 4;
	if (!decode_groups((const uint8_t *)text.at, whole, room) ||
	    put_group(room + whole * 3, values[last[0]], values[last[1]],
		      size % 3 == 1 ? last[2] == '=' : values[last[2]],
		      size % 3 ? last[3] == '=' : values[last[3]]))
		return 0;
	out->count += size;
	return (whole + 1) * 4;
}

// The VM may end one run of base64 with padding, and go on with another.
bool bh_dump_decode(const struct bh_dump *dump, struct bh_text_cursor data, bh_text *out)
{
	BH_RESERVE(*out, bh_left(data) + 1);
	while (data.at < data.end) {
		if (bh_eat(&data, "="))
			continue;
		struct bh_text_cursor run = bh_take_until(&data, '=');
		size_t groups = dump->is_base64 ? bh_left(run) / 4 : 0;
		if (decode_groups((const uint8_t *)run.at, groups, out->at + out->count)) {
			run.at += groups * 4;
			out->count += groups * 3;
		}
		uint8_t *room = (uint8_t *)out->at + out->count;
		size_t size = 0;
		struct base64_decode_ctx base64;
		struct base16_decode_ctx base16;
		base64_decode_init(&base64);
		base16_decode_init(&base16);
		if (!(dump->is_base64
			      ? base64_decode_update(&base64, &size, room, bh_left(run), run.at)
			      : base16_decode_update(&base16, &size, room, bh_left(run), run.at)))
			return false;
		out->count += size;
	}
	return true;
}
