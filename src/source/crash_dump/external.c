// Terms that a dump gives in the external format: references, funs, messages from other nodes, and
// the maps of OTP 17.
#include "source/crash_dump/heap.h"
#include "term/decode.h"

#include <stdio.h>

#define MAGIC_REFERENCE (1U << 17) // in its second number

struct decoder {
	struct bh_decoder base;
	struct bh_dump_builder *builder;
	const bh_words *cached; // atoms, or NULL
};

static bh_term atom_of(struct decoder *decoder, const struct bh_etf_token *token)
{
	struct bh_dump_builder *builder = decoder->builder;
	if (token->tag == BH_ETF_CACHED_ATOM)
		return decoder->cached && token->length < decoder->cached->count
			       ? decoder->cached->at[token->length]
			       : BH_NONE;
	return bh_etf_is_atom(token->tag)
		       ? bh_intern_atom(&builder->dump->symbols, &builder->cache, token->text)
		       : BH_NONE;
}

static bh_term take_atom(struct decoder *decoder, struct bh_bytes *input)
{
	struct bh_etf_token token;
	return bh_etf_next(input, &token) ? atom_of(decoder, &token) : BH_NONE;
}

static uint32_t take_number(struct decoder *decoder)
{
	struct bh_etf_token token;
	if (!bh_etf_next(&decoder->base.input, &token))
		return 0;
	return (uint32_t)(token.tag == BH_ETF_INTEGER ? bh_etf_number(token.text.at, 4)
						      : token.length);
}

// The numbers and the creation lie between the node and the rest of the input.
static bh_term build_identity(struct decoder *decoder, enum bh_kind kind,
			      const struct bh_etf_token *token)
{
	struct bh_dump *dump = decoder->builder->dump;
	const char *at = token->text.at + token->text.size;
	unsigned size = (unsigned)(decoder->base.input.at - at);
	struct bh_identity id = {
		.node = take_atom(decoder, &(struct bh_bytes){token->text.at, token->text.size}),
		.count = kind == BH_REF ? (unsigned)token->length : 2};
	if (!id.node || id.count > BH_COUNT(id.numbers))
		return BH_NONE;
	unsigned width = size % 4 ? 1 : 4; // of the creation
	id.creation = (uint32_t)bh_etf_number(kind == BH_REF ? at : at + size - width, width);
	at += kind == BH_REF ? width : 0;
	for (size_t i = 0; i < (size - width) / 4; i++)
		id.numbers[token->tag == BH_ETF_WIDE_PORT ? 1 - i : i] =
			(uint32_t)bh_etf_number(at + i * 4, 4);
	id.is_local = id.node == dump->node.name;
	if (id.is_local && dump->creation != id.creation)
		dump->creation = id.creation;
	decoder->builder->tally.resource_count +=
		kind == BH_REF && id.is_local && id.numbers[1] & MAGIC_REFERENCE;
	return bh_build_identity(decoder->builder, kind, &id);
}

// `head` is its size, arity, checksum and index. A dump has no name for it, nor its variables.
static bh_term build_closure(struct decoder *decoder, const char *head, uint64_t env_count)
{
	struct bh_dump_builder *builder = decoder->builder;
	struct bh_fun fun = {.module = take_atom(decoder, &decoder->base.input),
			     .arity = (uint8_t)head[4],
			     .env_count = env_count,
			     .index = (uint32_t)bh_etf_number(head + 21, 4)};
	memcpy(fun.unique, head + 5, sizeof(fun.unique));
	fun.old_index = take_number(decoder);
	fun.old_unique = take_number(decoder);
	if (!fun.module || env_count > UINT8_MAX ||
	    !bh_etf_skip(&decoder->base.input, 1 + env_count))
		return BH_NONE;
	char name[32];
	snprintf(name, sizeof(name), "-fun-%u-", fun.index);
	fun.name = bh_intern_atom(&builder->dump->symbols, &builder->cache, bh_bytes_of(name));
	return bh_build_fun(builder, &fun);
}

static bh_term build_export(struct decoder *decoder)
{
	struct bh_fun fun = {.is_external = true,
			     .module = take_atom(decoder, &decoder->base.input)};
	fun.name = take_atom(decoder, &decoder->base.input);
	fun.arity = (uint8_t)take_number(decoder);
	return fun.module && fun.name ? bh_build_fun(decoder->builder, &fun) : BH_NONE;
}

static bh_term build_name(struct bh_decoder *base, const struct bh_etf_token *token,
			  const char *start)
{
	struct decoder *decoder = BH_CONTAINER(base, struct decoder, base);
	switch (token ? token->tag : 0) {
	case BH_ETF_PID:
	case BH_ETF_OLD_PID:
		return build_identity(decoder, BH_PID, token);
	case BH_ETF_PORT:
	case BH_ETF_OLD_PORT:
	case BH_ETF_WIDE_PORT:
		return build_identity(decoder, BH_PORT, token);
	case BH_ETF_REF:
	case BH_ETF_OLD_REF:
		return build_identity(decoder, BH_REF, token);
	case BH_ETF_FUN:
		return build_closure(decoder, start + 1, token->length);
	case BH_ETF_EXPORT:
		return build_export(decoder);
	default:
		return token ? atom_of(decoder, token) : BH_NONE;
	}
}

bh_term bh_build_external(struct bh_dump_builder *builder, struct bh_bytes bytes,
			  const bh_words *cached)
{
	if (!bytes.size || (uint8_t)bytes.at[0] != BH_ETF_VERSION)
		return bh_build_unreadable(builder);
	struct decoder decoder = {.base = {.builder = &builder->terms,
					   .input = {bytes.at + 1, bytes.size - 1},
					   .build_name = build_name},
				  .builder = builder,
				  .cached = cached};
	bh_term term = bh_decode_term(&decoder.base);
	return term ? term : bh_build_unreadable(builder);
}
