#include "term/builder.h"

void bh_builder_deinit(struct bh_builder *builder)
{
	free(builder->words.at);
	free(builder->values.at);
}

uint64_t bh_branch_header(const struct bh_encoding *encoding, enum bh_kind kind, uint64_t branches)
{
	return bh_box_header(encoding, BH_FLAT_MAP, kind == BH_MAP_NODE ? 1 : 3) |
	       (((uint64_t)1 << branches) - 1) << 16;
}

size_t bh_add_box(struct bh_builder *builder, enum bh_kind kind, size_t words)
{
	size_t at = bh_add_words(builder, words);
	memset(builder->words.at + at, 0, words * BH_WORD);
	builder->words.at[at] = bh_box_header(
		builder->encoding, kind, kind == BH_FUN || kind == BH_FLAT_MAP ? 0 : words - 1);
	return at;
}

size_t bh_add_raw(struct bh_builder *builder, enum bh_kind kind, size_t head, struct bh_bytes bytes)
{
	uint64_t word = BH_WORD >> builder->is_32_bit;
	size_t at = bh_add_box(builder, kind, head + (bytes.size + word - 1) / word);
	if (bytes.size)
		memcpy(builder->words.at + at + head, bytes.at, bytes.size);
	return at;
}

bh_term bh_build_digits(struct bh_builder *builder, bool is_negative, struct bh_bytes lowest_first)
{
	uint64_t value = bh_load(lowest_first.at, 0, bh_min(lowest_first.size, BH_WORD));
	if (lowest_first.size <= BH_WORD && value < (uint64_t)1 << 59)
		return bh_make_small(is_negative ? -(int64_t)value : (int64_t)value);
	size_t at = bh_add_raw(builder, BH_BIG, 1, lowest_first);
	builder->words.at[at] |= (uint64_t)is_negative << 2;
	return bh_boxed_at(builder, at);
}

bh_term bh_build_bytes(struct bh_builder *builder, struct bh_bytes bytes)
{
	size_t at = bh_add_raw(builder, BH_HEAP_BINARY, 2, bytes);
	builder->words.at[at + 1] = bytes.size * (builder->counts_bits ? 8 : 1);
	return bh_boxed_at(builder, at);
}

bh_term bh_build_string(struct bh_builder *builder, struct bh_bytes bytes)
{
	size_t first = builder->values.count;
	for (size_t i = 0; i < bytes.size; i++)
		BH_PUSH(builder->values, bh_make_small((uint8_t)bytes.at[i]));
	BH_PUSH(builder->values, BH_NIL_TERM);
	return bh_build_container(builder, BH_CONS, first);
}

bh_term bh_build_container(struct bh_builder *builder, enum bh_kind kind, size_t first)
{
	size_t count = builder->values.count - first;
	builder->values.count = first;
	if (kind == BH_CONS) {
		bh_term list = count ? builder->values.at[first + count - 1] : BH_NIL_TERM;
		for (size_t i = count; i > 1; i--) {
			size_t at = bh_add_words(builder, 2);
			builder->words.at[at] = builder->values.at[first + i - 2];
			builder->words.at[at + 1] = list;
			list = bh_make_cons(builder->base + at * BH_WORD);
		}
		return list;
	}
	size_t step = kind == BH_FLAT_MAP ? 2 : 1;
	size_t tuple = bh_add_box(builder, BH_TUPLE, count / step + 1);
	for (size_t i = 0; i < count / step; i++)
		builder->words.at[tuple + 1 + i] = builder->values.at[first + i * step];
	if (kind == BH_TUPLE)
		return bh_boxed_at(builder, tuple);
	size_t map = bh_add_box(builder, BH_FLAT_MAP, count / 2 + 3);
	builder->words.at[map + 1] = count / 2;
	builder->words.at[map + 2] = bh_boxed_at(builder, tuple);
	for (size_t i = 0; i < count / 2; i++)
		builder->words.at[map + 3 + i] = builder->values.at[first + i * 2 + 1];
	return bh_boxed_at(builder, map);
}

bh_term bh_build_float(struct bh_builder *builder, double value)
{
	return bh_boxed_at(builder, bh_add_raw(builder, BH_FLOAT, 1,
					       (struct bh_bytes){(char *)&value, sizeof(value)}));
}
