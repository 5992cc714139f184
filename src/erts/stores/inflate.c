// The elements of a compressed row are in the external term format, with atoms by their numbers
// and off-heap binaries by their handles. They are decoded for their shapes: a pid, a port, a
// reference or a fun becomes one of its kind that names nothing.
#include "erts/stores/tables.h"

#include "term/etf.h"

#define HANDLE_TAG 'J'
#define SLICE_TAG 'L'
#define MAGIC_TAG 'N'
#define SLICE_WORDS 5
#define OPAQUE_WORDS 4

struct inflater {
	struct bh_store_worker *worker;
	const struct bh_release *release;
	struct bh_bytes input;
	bh_words slots; // of the built terms, that the coming terms go into; the next one last
};

size_t bh_build(struct bh_store_worker *worker, size_t count)
{
	BH_RESERVE(worker->built, count);
	memset(worker->built.at + worker->built.count, 0, count * BH_WORD);
	worker->built.count += count;
	return worker->built.count - count;
}

// Returns the index of its header.
static size_t build_box(struct inflater *inflater, enum bh_kind kind, size_t words)
{
	const uint8_t *kinds = inflater->release->encoding.kinds;
	const uint8_t *subtag = memchr(kinds, (int)kind, sizeof(inflater->release->encoding.kinds));
	size_t at = bh_build(inflater->worker, words);
	bool has_arity = kind != BH_FLAT_MAP && kind != BH_FUN;
	inflater->worker->built.at[at] =
		(has_arity ? (words - 1) << 6 : 0) | (subtag ? (uint64_t)(subtag - kinds) << 2 : 0);
	return at;
}

static bh_term boxed(size_t index)
{
	return bh_make_boxed(bh_built_address(index));
}

static bool skip(struct inflater *inflater, size_t size)
{
	if (size > inflater->input.size)
		return false;
	inflater->input = (struct bh_bytes){inflater->input.at + size, inflater->input.size - size};
	return true;
}

// A term that is stored as it would lie on a heap.
static bh_term copy_box(struct inflater *inflater)
{
	const char *start = inflater->input.at;
	uint64_t words = inflater->input.size >= BH_WORD
				 ? bh_header_arity(bh_load(start, 0, BH_WORD)) + 1
				 : 0;
	if (words < 3 || words > 6 || !skip(inflater, words * BH_WORD))
		return BH_NONE;
	size_t at = bh_build(inflater->worker, words);
	memcpy(inflater->worker->built.at + at, start, words * BH_WORD);
	return boxed(at);
}

// Up to OTP 26 a slice is two bytes of odd bits and a handle to just its bytes. From 27 it is
// whole, and a handle alone stands for a slice of all of the binary.
static bh_term build_off_heap(struct inflater *inflater, bool is_slice)
{
	const struct bh_release *release = inflater->release;
	const char *stored = inflater->input.at;
	if (is_slice && !skip(inflater, release->has_bit_sizes ? SLICE_WORDS * BH_WORD : 2))
		return BH_NONE;
	size_t handle = inflater->worker->built.count;
	bh_term term = copy_box(inflater);
	if (!term || !release->has_bit_sizes)
		return term;
	const struct bh_binary *binary = bh_process_binary(
		&inflater->worker->part,
		inflater->worker->built.at[handle + release->encoding.handle_binary]);
	if (!binary)
		return BH_NONE;
	size_t at = build_box(inflater, BH_SLICE, SLICE_WORDS);
	uint64_t *slice = inflater->worker->built.at + at;
	slice[1] = binary->contents;
	slice[3] = binary->size_bytes * 8;
	if (is_slice)
		memcpy(slice + 1, stored + BH_WORD, 3 * BH_WORD);
	slice[4] = term;
	return boxed(at);
}

static bh_term build_bytes(struct inflater *inflater, enum bh_kind kind, struct bh_bytes bytes)
{
	size_t head = kind == BH_HEAP_BINARY ? 2 : 1;
	size_t at = build_box(inflater, kind, head + bh_round_up(bytes.size, BH_WORD) / BH_WORD);
	uint64_t *words = inflater->worker->built.at + at;
	if (kind == BH_HEAP_BINARY)
		words[1] = bytes.size * (inflater->release->has_bit_sizes ? 8 : 1);
	memcpy(words + head, bytes.at, bytes.size);
	return boxed(at);
}

static bh_term build_integer(struct inflater *inflater, struct bh_bytes text)
{
	bool is_negative = text.at[0];
	struct bh_bytes digits = {text.at + 1, text.size - 1};
	uint64_t value = bh_load(digits.at, 0, bh_min(digits.size, BH_WORD));
	if (digits.size <= BH_WORD && value < (uint64_t)1 << 59)
		return bh_make_small(is_negative ? -(int64_t)value : (int64_t)value);
	size_t at = inflater->worker->built.count;
	bh_term big = build_bytes(inflater, BH_BIG, digits);
	inflater->worker->built.at[at] |= (uint64_t)is_negative << 2;
	return big;
}

static bh_term build_list(struct inflater *inflater, const struct bh_etf_token *token)
{
	size_t count = token->length;
	if (!count)
		return token->tag == BH_ETF_STRING ? BH_NIL_TERM : BH_NONE;
	size_t at = bh_build(inflater->worker, 2 * count);
	uint64_t *cells = inflater->worker->built.at + at;
	if (token->tag == BH_ETF_LIST)
		BH_PUSH(inflater->slots, at + 2 * count - 1);
	for (size_t i = count; i--;) {
		cells[2 * i + 1] = i + 1 < count ? bh_make_cons(bh_built_address(at + 2 * i + 2))
						 : BH_NIL_TERM;
		if (token->tag == BH_ETF_LIST)
			BH_PUSH(inflater->slots, at + 2 * i);
		else
			cells[2 * i] = bh_make_small((uint8_t)token->text.at[i]);
	}
	return bh_make_cons(bh_built_address(at));
}

static bh_term build_tuple(struct inflater *inflater, size_t count)
{
	size_t at = build_box(inflater, BH_TUPLE, count + 1);
	for (size_t i = count; i; i--)
		BH_PUSH(inflater->slots, at + i);
	return boxed(at);
}

static bh_term build_map(struct inflater *inflater, size_t count)
{
	size_t keys = build_box(inflater, BH_TUPLE, count + 1);
	size_t at = build_box(inflater, BH_FLAT_MAP, count + 3);
	inflater->worker->built.at[at + 1] = count;
	inflater->worker->built.at[at + 2] = boxed(keys);
	for (size_t i = count; i--;) {
		BH_PUSH(inflater->slots, at + 3 + i);
		BH_PUSH(inflater->slots, keys + 1 + i);
	}
	return boxed(at);
}

static bh_term build_opaque(struct inflater *inflater, enum bh_kind kind, uint64_t children)
{
	const struct bh_encoding *encoding = &inflater->release->encoding;
	size_t at = build_box(inflater, kind, kind == BH_FUN ? encoding->fun_env : OPAQUE_WORDS);
	// A fun's environment and a record's fields are decoded too, for the binaries in them, but
	// nothing points to them.
	size_t inside = bh_build(inflater->worker, children);
	for (size_t i = 0; i < children; i++)
		BH_PUSH(inflater->slots, inside + i);
	return boxed(at);
}

static bh_term build_token(struct inflater *inflater, const struct bh_etf_token *token)
{
	switch (token->tag) {
	case BH_ETF_ATOM_INDEX:
	case BH_ETF_WIDE_ATOM_INDEX:
		return bh_make_atom(token->length);
	case BH_ETF_BYTE:
		return bh_make_small((int64_t)token->length);
	case BH_ETF_INTEGER:
		return bh_make_small((int32_t)bh_etf_number(token->text.at, 4));
	case BH_ETF_SMALL_BIG:
	case BH_ETF_BIG:
		return build_integer(inflater, token->text);
	case BH_ETF_FLOAT: {
		uint64_t bits = bh_etf_number(token->text.at, BH_WORD);
		return build_bytes(inflater, BH_FLOAT,
				   (struct bh_bytes){(char *)&bits, sizeof(bits)});
	}
	case BH_ETF_NIL:
		return BH_NIL_TERM;
	case BH_ETF_STRING:
	case BH_ETF_LIST:
		return build_list(inflater, token);
	case BH_ETF_SMALL_TUPLE:
	case BH_ETF_TUPLE:
		return build_tuple(inflater, token->length);
	case BH_ETF_MAP:
		return build_map(inflater, token->length);
	case BH_ETF_BINARY:
	case BH_ETF_BITS:
		return build_bytes(inflater, BH_HEAP_BINARY,
				   (struct bh_bytes){token->text.at + (token->tag == BH_ETF_BITS),
						     token->length});
	case BH_ETF_PID:
		return build_opaque(inflater, BH_PID, 0);
	case BH_ETF_PORT:
	case BH_ETF_WIDE_PORT:
		return build_opaque(inflater, BH_PORT, 0);
	case BH_ETF_REF:
		return build_opaque(inflater, BH_REMOTE_REF, 0);
	case BH_ETF_FUN:
	case BH_ETF_EXPORT:
		return build_opaque(inflater, BH_FUN, token->children);
	case BH_ETF_RECORD:
		return build_opaque(inflater, BH_RECORD, token->children);
	default:
		return BH_NONE;
	}
}

static bh_term build_next(struct inflater *inflater)
{
	char tag = inflater->input.size ? inflater->input.at[0] : 0;
	struct bh_etf_token token;
	if (tag == HANDLE_TAG || tag == SLICE_TAG || tag == MAGIC_TAG) {
		skip(inflater, 1);
		return tag == MAGIC_TAG ? copy_box(inflater)
					: build_off_heap(inflater, tag == SLICE_TAG);
	}
	// Each term that is promised takes a byte at least.
	return bh_etf_next(&inflater->input, &token) &&
			       token.children + inflater->slots.count <= inflater->input.size
		       ? build_token(inflater, &token)
		       : BH_NONE;
}

bh_term bh_inflate(struct bh_store_worker *worker, struct bh_bytes input)
{
	struct inflater inflater = {worker, worker->reader->vm->release, input};
	bh_term whole = build_next(&inflater);
	while (whole && inflater.slots.count) {
		size_t slot = inflater.slots.at[--inflater.slots.count];
		bh_term term = build_next(&inflater);
		worker->built.at[slot] = term;
		whole = term ? whole : BH_NONE;
	}
	free(inflater.slots.at);
	return whole;
}
