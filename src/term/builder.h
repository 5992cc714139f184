// Builds terms in the words of any encoding, for a source that has none of its own to show.
#pragma once

#include "base/text_cursor.h"
#include "model/word.h"

struct bh_builder {
	const struct bh_encoding *encoding;
	bh_addr base;     // the address of the first word
	bool is_32_bit;   // bytes then take as many words as they did in the VM
	bool counts_bits; // in the size of a heap binary
	bh_words words;
	bh_words values; // that wait for their container
	size_t newest;   // the index of the object that was added last
};

void bh_builder_deinit(struct bh_builder *builder);

// These return the index of the first word. The words of a box are zero, but for its header.
static inline size_t bh_add_words(struct bh_builder *builder, size_t count)
{
	BH_RESERVE(builder->words, count);
	builder->newest = builder->words.count;
	builder->words.count += count;
	return builder->newest;
}

size_t bh_add_box(struct bh_builder *builder, enum bh_kind kind, size_t words);
size_t bh_add_raw(struct bh_builder *builder, enum bh_kind kind, size_t head,
		  struct bh_bytes bytes); // after `head` words

static inline bh_term bh_boxed_at(const struct bh_builder *builder, size_t index)
{
	return bh_make_boxed(builder->base + index * BH_WORD);
}

static inline uint64_t bh_box_header(const struct bh_encoding *encoding, enum bh_kind kind,
				     uint64_t arity)
{
	uint64_t subtags =
		kind == BH_TUPLE
			? 0
			: bh_matches((bh_lanes)(bh_lanes_at((const char *)encoding->kinds) ==
						(uint8_t)kind));
	return arity << 6 | (subtags ? (uint64_t)__builtin_ctzll(subtags) / 4 << 2 : 0);
}

// Of a BH_HASH_MAP or a BH_MAP_NODE.
uint64_t bh_branch_header(const struct bh_encoding *encoding, enum bh_kind kind, uint64_t branches);

bh_term bh_build_float(struct bh_builder *builder, double value);
bh_term bh_build_digits(struct bh_builder *builder, bool is_negative, struct bh_bytes lowest_first);
bh_term bh_build_bytes(struct bh_builder *builder, struct bh_bytes bytes);
bh_term bh_build_string(struct bh_builder *builder, struct bh_bytes bytes);
// Of the values from `first` on, which it removes: BH_TUPLE; BH_CONS, the last being the tail; or
// BH_FLAT_MAP, of keys and values in turn.
bh_term bh_build_container(struct bh_builder *builder, enum bh_kind kind, size_t first);
