#include "term/etf_shape.h"

enum bh_kind bh_encoded_kind(enum bh_etf_tag tag)
{
	static const uint8_t kinds[128] = {
		[BH_ETF_RECORD] = BH_RECORD,     [BH_ETF_FLOAT] = BH_FLOAT,
		[BH_ETF_BITS] = BH_SLICE,        [BH_ETF_PID] = BH_PID,
		[BH_ETF_PORT] = BH_PORT,         [BH_ETF_REF] = BH_REF,
		[BH_ETF_BYTE] = BH_SMALL,        [BH_ETF_INTEGER] = BH_SMALL,
		[BH_ETF_SMALL_TUPLE] = BH_TUPLE, [BH_ETF_TUPLE] = BH_TUPLE,
		[BH_ETF_NIL] = BH_NIL,           [BH_ETF_STRING] = BH_CONS,
		[BH_ETF_LIST] = BH_CONS,         [BH_ETF_BINARY] = BH_SLICE,
		[BH_ETF_SMALL_BIG] = BH_BIG,     [BH_ETF_BIG] = BH_BIG,
		[BH_ETF_FUN] = BH_FUN,           [BH_ETF_EXPORT] = BH_FUN,
		[BH_ETF_MAP] = BH_FLAT_MAP,      [BH_ETF_WIDE_PORT] = BH_PORT,
	};
	return kinds[tag];
}

bool bh_encoded_atom(struct bh_node *node, struct bh_style style, struct bh_bytes input,
		     bh_text *text)
{
	struct bh_etf_token token;
	if (!bh_etf_next(&input, &token) || !bh_etf_is_atom(token.tag))
		return false;
	bh_etf_atom_text(&token, text);
	struct bh_bytes plain = bh_plain_atom_text(
		node, style, (struct bh_bytes){.at = bh_text_string(text), .size = text->count});
	if (plain.at != text->at) {
		text->count = 0;
		bh_text_append(text, plain.at, plain.size);
	}
	bh_text_string(text);
	return true;
}

bool bh_encoded_struct(struct bh_node *node, struct bh_style style, struct bh_bytes pairs,
		       uint64_t count, bh_text *module)
{
	for (uint64_t i = 0; i < count && count <= BH_LARGEST_STRUCT; i++) {
		BH_AUTO_TEXT bh_text key = {0};
		bool is_it =
			bh_encoded_atom(node, style, pairs, &key) && !strcmp(key.at, "__struct__");
		if (!bh_etf_skip(&pairs, 1))
			break;
		if (is_it)
			return bh_encoded_atom(node, style, pairs, module);
		bh_etf_skip(&pairs, 1);
	}
	return false;
}
