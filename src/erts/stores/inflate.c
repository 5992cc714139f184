// The elements of a compressed row are in the external term format, with atoms by their numbers
// and off-heap binaries by their handles. They are decoded for their shapes: a pid, a port, a
// reference or a fun becomes one of its kind that names nothing.
#include "erts/stores/tables.h"

#include "term/decode.h"

#define HANDLE_TAG 'J'
#define SLICE_TAG 'L'
#define MAGIC_TAG 'N'
#define SLICE_WORDS 5
#define OPAQUE_WORDS 4

struct inflater {
	struct bh_decoder base;
	struct bh_store_worker *worker;
};

static bool skip(struct inflater *inflater, size_t size)
{
	if (size > inflater->base.input.size)
		return false;
	inflater->base.input =
		(struct bh_bytes){inflater->base.input.at + size, inflater->base.input.size - size};
	return true;
}

// A term that is stored as it would lie on a heap.
static bh_term copy_box(struct inflater *inflater)
{
	const char *start = inflater->base.input.at;
	uint64_t words = inflater->base.input.size >= BH_WORD
				 ? bh_header_arity(bh_load(start, 0, BH_WORD)) + 1
				 : 0;
	if (words < 3 || words > 6 || !skip(inflater, words * BH_WORD))
		return BH_NONE;
	size_t at = bh_add_words(&inflater->worker->built, words);
	memcpy(inflater->worker->built.words.at + at, start, words * BH_WORD);
	return bh_boxed_at(&inflater->worker->built, at);
}

// Up to OTP 26 a slice is two bytes of odd bits and a handle to just its bytes. From 27 it is
// whole, and a handle alone stands for a slice of all of the binary.
static bh_term build_off_heap(struct inflater *inflater, bool is_slice)
{
	const struct bh_release *release = inflater->worker->reader->vm->release;
	const char *stored = inflater->base.input.at;
	if (is_slice && !skip(inflater, release->has_bit_sizes ? SLICE_WORDS * BH_WORD : 2))
		return BH_NONE;
	size_t handle = inflater->worker->built.words.count;
	bh_term term = copy_box(inflater);
	if (!term || !release->has_bit_sizes)
		return term;
	const struct bh_binary *binary = bh_process_binary(
		&inflater->worker->part,
		inflater->worker->built.words.at[handle + release->encoding.handle_binary]);
	if (!binary)
		return BH_NONE;
	size_t at = bh_add_box(&inflater->worker->built, BH_SLICE, SLICE_WORDS);
	uint64_t *slice = inflater->worker->built.words.at + at;
	slice[1] = binary->contents;
	slice[3] = binary->size_bytes * 8;
	if (is_slice)
		memcpy(slice + 1, stored + BH_WORD, 3 * BH_WORD);
	slice[4] = term;
	return bh_boxed_at(&inflater->worker->built, at);
}

static bh_term build_opaque(struct bh_decoder *decoder, enum bh_kind kind, uint64_t children)
{
	struct bh_builder *builder = decoder->builder;
	decoder->unwanted = children;
	return bh_boxed_at(builder,
			   bh_add_box(builder, kind,
				      kind == BH_FUN ? builder->encoding->fun_env : OPAQUE_WORDS));
}

static bh_term build_name(struct bh_decoder *decoder, const struct bh_etf_token *token,
			  const char *start)
{
	struct inflater *inflater = BH_CONTAINER(decoder, struct inflater, base);
	if (!token && !skip(inflater, 1))
		return BH_NONE;
	if (*start == MAGIC_TAG)
		return copy_box(inflater);
	if (*start == HANDLE_TAG || *start == SLICE_TAG)
		return build_off_heap(inflater, *start == SLICE_TAG);
	switch (token ? token->tag : 0) {
	case BH_ETF_ATOM_INDEX:
	case BH_ETF_WIDE_ATOM_INDEX:
		return bh_make_atom(token->length);
	case BH_ETF_PID:
		return build_opaque(decoder, BH_PID, 0);
	case BH_ETF_PORT:
	case BH_ETF_WIDE_PORT:
		return build_opaque(decoder, BH_PORT, 0);
	case BH_ETF_REF:
		return build_opaque(decoder, BH_REMOTE_REF, 0);
	case BH_ETF_FUN:
	case BH_ETF_EXPORT:
		return build_opaque(decoder, BH_FUN, token->children);
	case BH_ETF_RECORD:
		return build_opaque(decoder, BH_RECORD, token->children);
	default:
		return BH_NONE;
	}
}

bh_term bh_inflate(struct bh_store_worker *worker, struct bh_bytes input)
{
	struct inflater inflater = {
		.base = {.builder = &worker->built, .input = input, .build_name = build_name},
		.worker = worker};
	return bh_decode_term(&inflater.base);
}
