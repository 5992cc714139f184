#include "term/etf.h"

#include "base/utf8.h"

// After the tag come: `skip` bytes, a length of `width` bytes, a node if `has_node`, then
// `fixed + unit * length` bytes. `own + each * length` terms belong to the token.
struct form {
	bool is_known, has_node;
	uint8_t skip, width, fixed, unit, own, each;
};

static const struct form forms[128] = {
	[BH_ETF_RECORD] = {true, .width = 4, .fixed = 1, .own = 2, .each = 2},
	[BH_ETF_FLOAT] = {true, .fixed = 8},
	[BH_ETF_ATOM_INDEX] = {true, .width = 2},
	[BH_ETF_WIDE_ATOM_INDEX] = {true, .width = 3},
	[BH_ETF_BITS] = {true, .width = 4, .fixed = 1, .unit = 1},
	[BH_ETF_CACHED_ATOM] = {true, .width = 1},
	[BH_ETF_PID] = {true, .has_node = true, .fixed = 12},
	[BH_ETF_PORT] = {true, .has_node = true, .fixed = 8},
	[BH_ETF_REF] = {true, .has_node = true, .width = 2, .fixed = 4, .unit = 4},
	[BH_ETF_BYTE] = {true, .width = 1},
	[BH_ETF_INTEGER] = {true, .fixed = 4},
	[BH_ETF_LATIN1_ATOM] = {true, .width = 2, .unit = 1},
	[BH_ETF_OLD_FLOAT] = {true, .fixed = 31},
	[BH_ETF_OLD_PORT] = {true, .has_node = true, .fixed = 5},
	[BH_ETF_OLD_PID] = {true, .has_node = true, .fixed = 9},
	[BH_ETF_OLD_REF] = {true, .has_node = true, .width = 2, .fixed = 1, .unit = 4},
	[BH_ETF_SMALL_TUPLE] = {true, .width = 1, .each = 1},
	[BH_ETF_TUPLE] = {true, .width = 4, .each = 1},
	[BH_ETF_NIL] = {true},
	[BH_ETF_STRING] = {true, .width = 2, .unit = 1},
	[BH_ETF_LIST] = {true, .width = 4, .own = 1, .each = 1},
	[BH_ETF_BINARY] = {true, .width = 4, .unit = 1},
	[BH_ETF_SMALL_BIG] = {true, .width = 1, .fixed = 1, .unit = 1},
	[BH_ETF_BIG] = {true, .width = 4, .fixed = 1, .unit = 1},
	[BH_ETF_FUN] = {true, .skip = 25, .width = 4, .own = 4, .each = 1},
	[BH_ETF_EXPORT] = {true, .own = 3},
	[BH_ETF_SMALL_LATIN1_ATOM] = {true, .width = 1, .unit = 1},
	[BH_ETF_MAP] = {true, .width = 4, .each = 2},
	[BH_ETF_ATOM] = {true, .width = 2, .unit = 1},
	[BH_ETF_SMALL_ATOM] = {true, .width = 1, .unit = 1},
	[BH_ETF_WIDE_PORT] = {true, .has_node = true, .fixed = 12},
};

uint64_t bh_etf_number(const char *bytes, unsigned width)
{
	uint64_t value = 0;
	for (unsigned i = 0; i < width; i++)
		value = value << 8 | (uint8_t)bytes[i];
	return value;
}

static bool take(struct bh_bytes *input, uint64_t size, struct bh_bytes *taken)
{
	if (size > input->size)
		return false;
	*taken = (struct bh_bytes){input->at, size};
	*input = (struct bh_bytes){input->at + size, input->size - size};
	return true;
}

static const struct form *take_head(struct bh_bytes *input, struct bh_etf_token *token)
{
	struct bh_bytes part;
	if (!take(input, 1, &part) || (uint8_t)part.at[0] >= BH_COUNT(forms))
		return NULL;
	token->tag = (uint8_t)part.at[0];
	const struct form *form = &forms[token->tag];
	if (!form->is_known || !take(input, form->skip + form->width, &part))
		return NULL;
	token->length = bh_etf_number(part.at + form->skip, form->width);
	token->children = form->own + form->each * token->length;
	return form;
}

bool bh_etf_next(struct bh_bytes *input, struct bh_etf_token *token)
{
	const struct form *form = take_head(input, token);
	if (!form)
		return false;
	uint64_t size = form->fixed + form->unit * token->length;
	if (!form->has_node)
		return take(input, size, &token->text);
	const char *start = input->at;
	struct bh_etf_token node;
	if (!take_head(input, &node) ||
	    !(node.tag == BH_ETF_CACHED_ATOM || node.tag == BH_ETF_ATOM_INDEX ||
	      node.tag == BH_ETF_WIDE_ATOM_INDEX || node.tag == BH_ETF_NIL ||
	      (bh_etf_is_atom(node.tag) && take(input, node.length, &node.text))))
		return false;
	token->text = (struct bh_bytes){start, (size_t)(input->at - start)};
	return take(input, size, &node.text);
}

bool bh_etf_skip(struct bh_bytes *input, uint64_t terms)
{
	for (struct bh_etf_token token; terms; terms += token.children - 1) {
		if (!bh_etf_next(input, &token))
			return false;
	}
	return true;
}

bool bh_etf_is_atom(enum bh_etf_tag tag)
{
	return tag == BH_ETF_ATOM || tag == BH_ETF_SMALL_ATOM || tag == BH_ETF_LATIN1_ATOM ||
	       tag == BH_ETF_SMALL_LATIN1_ATOM;
}

void bh_etf_atom_text(const struct bh_etf_token *token, bh_text *utf8)
{
	if (token->tag == BH_ETF_ATOM || token->tag == BH_ETF_SMALL_ATOM) {
		bh_text_append(utf8, token->text.at, token->text.size);
		return;
	}
	for (size_t i = 0; i < token->text.size; i++)
		bh_text_add_utf8(utf8, (uint8_t)token->text.at[i]);
}

void bh_etf_put_number(bh_text *out, uint64_t value, unsigned width)
{
	BH_RESERVE(*out, width);
	while (width--)
		out->at[out->count++] = (char)(value >> 8 * width);
}

void bh_etf_put_atom(bh_text *out, struct bh_bytes utf8)
{
	bool is_small = utf8.size < 256;
	bh_etf_put_number(out, is_small ? BH_ETF_SMALL_ATOM : BH_ETF_ATOM, 1);
	bh_etf_put_number(out, utf8.size, is_small ? 1 : 2);
	bh_text_append(out, utf8.at, utf8.size);
}

void bh_etf_put_digits(bh_text *out, bool is_negative, const uint8_t *digits, size_t count)
{
	while (count > 1 && !digits[count - 1])
		count--;
	bh_etf_put_number(out, count < 256 ? BH_ETF_SMALL_BIG : BH_ETF_BIG, 1);
	bh_etf_put_number(out, count, count < 256 ? 1 : 4);
	bh_etf_put_number(out, is_negative, 1);
	bh_text_append(out, digits, count);
}

void bh_etf_put_integer(bh_text *out, int64_t value)
{
	uint64_t magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value;
	if (value != (int32_t)value) {
		bh_etf_put_digits(out, value < 0, (const uint8_t *)&magnitude, sizeof(magnitude));
		return;
	}
	bool is_byte = value == (uint8_t)value;
	bh_etf_put_number(out, is_byte ? BH_ETF_BYTE : BH_ETF_INTEGER, 1);
	bh_etf_put_number(out, (uint64_t)value, is_byte ? 1 : 4);
}
