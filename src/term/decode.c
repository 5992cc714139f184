#include "term/decode.h"

#include "term/etf_shape.h"

struct container {
	enum bh_kind kind; // BH_INVALID for unwanted terms
	size_t first, end; // among the builder's values
};

static bh_term build_leaf(struct bh_decoder *decoder, const struct bh_etf_token *token,
			  const char *start)
{
	struct bh_builder *builder = decoder->builder;
	struct bh_bytes text = token->text;
	char digits[32] = "";
	double value = 0;
	switch (token->tag) {
	case BH_ETF_BYTE:
		return bh_make_small((int64_t)token->length);
	case BH_ETF_INTEGER:
		return bh_make_small((int32_t)bh_etf_number(text.at, 4));
	case BH_ETF_SMALL_BIG:
	case BH_ETF_BIG:
		return bh_build_digits(builder, text.at[0],
				       (struct bh_bytes){text.at + 1, text.size - 1});
	case BH_ETF_FLOAT:
		memcpy(&value, &(uint64_t){bh_etf_number(text.at, BH_WORD)}, sizeof(value));
		return bh_build_float(builder, value);
	case BH_ETF_OLD_FLOAT:
		return bh_build_float(builder, strtod(memcpy(digits, text.at, text.size), NULL));
	case BH_ETF_NIL:
		return BH_NIL_TERM;
	case BH_ETF_STRING:
		return bh_build_string(builder, text);
	case BH_ETF_BINARY:
		return bh_build_bytes(builder, text);
	case BH_ETF_BITS:
		return bh_build_bytes(builder, (struct bh_bytes){text.at + 1, text.size - 1});
	default:
		return decoder->build_name(decoder, token, start);
	}
}

// A container is only begun, and a leaf joins the values. False if the token makes no sense.
static bool take_token(struct bh_decoder *decoder, struct container *begun)
{
	bh_words *values = &decoder->builder->values;
	struct bh_bytes before = decoder->input;
	struct bh_etf_token token;
	bool is_known = bh_etf_next(&decoder->input, &token);
	enum bh_kind kind = is_known ? bh_encoded_kind(token.tag) : BH_INVALID;
	if (kind == BH_TUPLE || kind == BH_FLAT_MAP || (is_known && token.tag == BH_ETF_LIST)) {
		*begun = (struct container){.kind = kind,
					    .first = values->count,
					    .end = values->count + token.children};
		return true;
	}
	decoder->input = is_known ? decoder->input : before;
	decoder->unwanted = 0;
	bh_term term = is_known ? build_leaf(decoder, &token, before.at)
				: decoder->build_name(decoder, NULL, before.at);
	BH_PUSH(*values, term);
	*begun = (struct container){.first = values->count,
				    .end = values->count + decoder->unwanted};
	return term;
}

bh_term bh_decode_term(struct bh_decoder *decoder)
{
	bh_words *values = &decoder->builder->values;
	size_t first = values->count;
	BH_VEC(struct container) open = {0};
	struct container begun;
	bool is_sound = false;
	do {
		is_sound = take_token(decoder, &begun);
		if (begun.kind || begun.end > begun.first)
			BH_PUSH(open, begun);
		while (is_sound && open.count && BH_LAST(open).end == values->count) {
			struct container done = open.at[--open.count];
			bh_term term = done.kind ? bh_build_container(decoder->builder, done.kind,
								      done.first)
						 : BH_NONE;
			values->count = done.first;
			if (term)
				BH_PUSH(*values, term);
		}
	} while (is_sound && open.count);
	free(open.at);
	values->count = first;
	return is_sound ? values->at[first] : BH_NONE;
}
