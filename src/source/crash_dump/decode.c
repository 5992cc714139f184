#include "source/crash_dump/decode.h"

#include <nettle/base16.h>
#include <nettle/base64.h>

// Most binaries in a heap are a few bytes, and for those a library's calls cost more than the
// decoding. Takes whole groups of four from the front, as long as they are plain base64.
static void decode_groups(struct bh_text_cursor *data, bh_text *out)
{
	static const uint8_t values[UINT8_MAX + 1] = {
		// Each is 1 too high, which leaves 0 for all other characters.
		['A'] = 1,  ['B'] = 2,  ['C'] = 3,  ['D'] = 4,  ['E'] = 5,  ['F'] = 6,  ['G'] = 7,
		['H'] = 8,  ['I'] = 9,  ['J'] = 10, ['K'] = 11, ['L'] = 12, ['M'] = 13, ['N'] = 14,
		['O'] = 15, ['P'] = 16, ['Q'] = 17, ['R'] = 18, ['S'] = 19, ['T'] = 20, ['U'] = 21,
		['V'] = 22, ['W'] = 23, ['X'] = 24, ['Y'] = 25, ['Z'] = 26, ['a'] = 27, ['b'] = 28,
		['c'] = 29, ['d'] = 30, ['e'] = 31, ['f'] = 32, ['g'] = 33, ['h'] = 34, ['i'] = 35,
		['j'] = 36, ['k'] = 37, ['l'] = 38, ['m'] = 39, ['n'] = 40, ['o'] = 41, ['p'] = 42,
		['q'] = 43, ['r'] = 44, ['s'] = 45, ['t'] = 46, ['u'] = 47, ['v'] = 48, ['w'] = 49,
		['x'] = 50, ['y'] = 51, ['z'] = 52, ['0'] = 53, ['1'] = 54, ['2'] = 55, ['3'] = 56,
		['4'] = 57, ['5'] = 58, ['6'] = 59, ['7'] = 60, ['8'] = 61, ['9'] = 62, ['+'] = 63,
		['/'] = 64};
	char *room = out->at + out->count;
	const uint8_t *at = (const uint8_t *)data->at;
	for (size_t left = bh_left(*data) / 4; left; left--, at += 4) {
		uint32_t group = (values[at[0]] - 1U) << 18 | (values[at[1]] - 1U) << 12 |
				 (values[at[2]] - 1U) << 6 | (values[at[3]] - 1U);
		if (group >> 24)
			break;
		*room++ = (char)(group >> 16);
		*room++ = (char)(group >> 8);
		*room++ = (char)group;
	}
	data->at = (const char *)at;
	out->count = (size_t)(room - out->at);
}

// The VM may end one run of base64 with padding, and go on with another.
bool bh_dump_decode(const struct bh_dump *dump, struct bh_text_cursor data, bh_text *out)
{
	BH_RESERVE(*out, bh_left(data) + 1);
	while (data.at < data.end) {
		if (dump->is_base64)
			decode_groups(&data, out);
		if (data.at == data.end || bh_eat(&data, "="))
			continue;
		struct bh_text_cursor run = bh_take_until(&data, '=');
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
