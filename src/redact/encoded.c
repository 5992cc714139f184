#include "redact/encoded.h"

#include "graph/shape.h"
#include "term/etf_shape.h"
#include "term/redacted.h"

#include <xxhash.h>

struct redaction {
	bh_text *out;
	const struct bh_key *key;
	struct bh_node *node;
	struct bh_bytes input;
	uint64_t hash; // of the whole message
};

static void put_text(bh_text *out, const bh_text *atom)
{
	bh_etf_put_atom(out, (struct bh_bytes){atom->at, atom->count});
}

// The token began at `start`, and its children come next.
static bool put_value(struct redaction *redaction, const char *start,
		      const struct bh_etf_token *token)
{
	bh_text *out = redaction->out;
	BH_AUTO_TEXT bh_text module = {0};
	bool is_struct = token->tag == BH_ETF_MAP &&
			 bh_encoded_struct(redaction->node, (struct bh_style){0}, redaction->input,
					   token->length, &module);
	if (!bh_etf_skip(&redaction->input, token->children))
		return false;
	enum bh_kind kind = bh_encoded_kind(token->tag);
	size_t size = (size_t)(redaction->input.at - start);
	struct bh_redacted_value value = {.kind = bh_kind_name(kind),
					  .size_bytes = bh_is_binary(kind) ? token->length : size,
					  .class = XXH3_64bits(start, size)};
	// As on a heap, an integer is comparable only as a part of what holds it.
	if (kind == BH_SMALL || kind == BH_BIG)
		value = (struct bh_redacted_value){
			.kind = value.kind,
			.size_bytes = bh_round_up(kind == BH_BIG ? token->length : 1, BH_WORD),
			.class = bh_mix(redaction->hash, redaction->input.size)};
	value.class = bh_key_class(redaction->key, value.class);
	if (is_struct) {
		bh_etf_put_number(out, BH_ETF_MAP, 1);
		bh_etf_put_number(out, 2, 4);
		bh_etf_put_atom(out, bh_bytes_of("__struct__"));
		put_text(out, &module);
		bh_etf_put_atom(out, bh_bytes_of(BH_REDACTED_TAG));
	}
	bh_etf_put_redacted(out, &value);
	return true;
}

static bool put_message(struct redaction *redaction)
{
	uint64_t left[BH_DEEPEST_SHAPE + 1] = {1};
	for (size_t depth = 0; depth || left[0];) {
		if (!left[depth]--) {
			depth--;
			continue;
		}
		BH_AUTO_TEXT bh_text atom = {0};
		const char *start = redaction->input.at;
		bool is_atom = bh_encoded_atom(redaction->node, (struct bh_style){0},
					       redaction->input, &atom);
		struct bh_etf_token token;
		if (!bh_etf_next(&redaction->input, &token))
			return false;
		if (is_atom) {
			put_text(redaction->out, &atom);
		} else if (token.tag == BH_ETF_NIL) {
			bh_etf_put_number(redaction->out, BH_ETF_NIL, 1);
		} else if (bh_encoded_kind(token.tag) == BH_TUPLE && depth < BH_DEEPEST_SHAPE &&
			   token.length <= BH_WIDEST_RECORD) {
			bh_etf_put_number(redaction->out, BH_ETF_SMALL_TUPLE << 8 | token.length,
					  2);
			left[++depth] = token.length;
		} else if (!put_value(redaction, start, &token)) {
			return false;
		}
	}
	return true;
}

void bh_redact_encoded(bh_text *out, const struct bh_key *key, struct bh_node *node,
		       struct bh_bytes message)
{
	struct redaction redaction = {.out = out,
				      .key = key,
				      .node = node,
				      .input = message,
				      .hash = XXH3_64bits(message.at, message.size)};
	size_t start = out->count;
	if (put_message(&redaction))
		return;
	out->count = start;
	bh_etf_put_redacted(
		out, &(struct bh_redacted_value){.kind = bh_kind_name(BH_INVALID),
						 .size_bytes = message.size,
						 .class = bh_key_class(key, redaction.hash)});
}
