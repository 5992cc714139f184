#include "term/encode.h"

#include "term/cursor.h"
#include "term/etf.h"
#include "term/redacted.h"

#define FLUSH_BYTES BH_MIB
#define CHUNK_BYTES (64 * BH_KIB)

struct frame {
	struct bh_level level;
	size_t size_at; // of a closure: where in the buffer its size goes
};

struct encoder {
	struct bh_process *process;
	bh_text *out;
	bh_sink *sink;
	void *context;
	struct bh_error *error;
	uint64_t unreadable;
	size_t open_funs; // their sizes are still to be filled in, so the buffer stays
	struct bh_cursor cursor;
};

static void put(struct encoder *encoder, uint64_t value, unsigned width)
{
	bh_etf_put_number(encoder->out, value, width);
}

static void flush(struct encoder *encoder)
{
	if (encoder->out->count < FLUSH_BYTES || encoder->open_funs || encoder->error)
		return;
	encoder->error = encoder->sink(encoder->context, encoder->out->at, encoder->out->count);
	encoder->out->count = 0;
}

static void put_tagged(struct encoder *encoder, const char *tag)
{
	put(encoder, BH_ETF_SMALL_TUPLE << 8 | 1, 2);
	bh_etf_put_atom(encoder->out, bh_bytes_of(tag));
}

static void put_atom(struct encoder *encoder, bh_term atom)
{
	struct bh_bytes text = bh_atom_text(encoder->process->node, atom);
	encoder->unreadable += !text.at;
	bh_etf_put_atom(encoder->out, text.at ? text : bh_bytes_of("$unreadable"));
}

static bool put_list(struct encoder *encoder, const struct bh_object *list)
{
	uint64_t length = 0;
	for (struct bh_object cell = *list; cell.kind == BH_CONS; length++)
		cell = bh_open(encoder->process, cell.children[1]);
	put(encoder, BH_ETF_LIST, 1);
	put(encoder, length, 4);
	return bh_enter_value(&encoder->cursor, list);
}

static bool put_map(struct encoder *encoder, const struct bh_object *map)
{
	const struct bh_level *pairs = bh_enter_value(&encoder->cursor, map);
	if (pairs) {
		put(encoder, BH_ETF_MAP, 1);
		put(encoder, pairs->left / 2, 4);
	}
	return pairs;
}

// The names and then the values, each in the order of declaration.
static bool put_record(struct encoder *encoder, const struct bh_object *record)
{
	struct bh_record_type type;
	if (!bh_open_record(encoder->process, record, &type))
		return false;
	for (uint64_t i = 0; i < type.field_count; i++) {
		if (bh_record_position(encoder->process, &type, i) < 0)
			return false;
	}
	put(encoder, BH_ETF_RECORD, 1);
	put(encoder, type.field_count, 4);
	put(encoder, type.is_exported, 1);
	put_atom(encoder, type.module);
	put_atom(encoder, type.name);
	bh_term *values = bh_alloc(type.field_count, sizeof(*values));
	for (uint64_t i = 0; i < type.field_count; i++) {
		int64_t position = bh_record_position(encoder->process, &type, i);
		put_atom(encoder, type.fields[position]);
		values[i] = record->children[1 + position];
	}
	bh_enter_terms(&encoder->cursor, BH_RECORD, values, type.field_count);
	encoder->cursor.top->owned = values;
	return true;
}

static bool put_identity(struct encoder *encoder, const struct bh_object *object)
{
	struct bh_node *node = encoder->process->node;
	struct bh_identity id;
	if (!node->operations->identity(node, object, &id))
		return false;
	if (object->kind == BH_PID || object->kind == BH_PORT) {
		bool is_pid = object->kind == BH_PID;
		put(encoder, is_pid ? BH_ETF_PID : BH_ETF_WIDE_PORT, 1);
		put_atom(encoder, id.node);
		put(encoder, id.numbers[!is_pid], 4);
		put(encoder, id.numbers[is_pid], 4);
		put(encoder, id.creation, 4);
		return true;
	}
	put(encoder, BH_ETF_REF, 1);
	put(encoder, id.count, 2);
	put_atom(encoder, id.node);
	put(encoder, id.creation, 4);
	for (unsigned i = 0; i < id.count; i++)
		put(encoder, id.numbers[i], 4);
	return true;
}

static bool put_fun(struct encoder *encoder, const struct bh_object *object)
{
	struct bh_fun fun;
	if (!bh_open_fun(encoder->process, object, &fun))
		return false;
	put(encoder, fun.is_external ? BH_ETF_EXPORT : BH_ETF_FUN, 1);
	if (fun.is_external) {
		put_atom(encoder, fun.module);
		put_atom(encoder, fun.name);
		bh_etf_put_integer(encoder->out, fun.arity);
		return true;
	}
	struct frame *frame = bh_enter_terms(&encoder->cursor, BH_FUN, fun.env, fun.env_count);
	frame->size_at = encoder->out->count;
	encoder->open_funs++;
	put(encoder, 0, 4);
	put(encoder, fun.arity, 1);
	bh_text_append(encoder->out, fun.unique, sizeof(fun.unique));
	put(encoder, fun.index, 4);
	put(encoder, fun.env_count, 4);
	put_atom(encoder, fun.module);
	bh_etf_put_integer(encoder->out, (int32_t)fun.old_index);
	bh_etf_put_integer(encoder->out, (int32_t)fun.old_unique);
	struct bh_object creator = bh_open(encoder->process, fun.creator);
	struct bh_object first = bh_open(encoder->process, encoder->process->node->first_pid);
	if (creator.kind != BH_PID || !put_identity(encoder, &creator))
		put_identity(encoder, &first);
	return true;
}

static bool put_bits(struct encoder *encoder, const struct bh_object *object)
{
	struct bh_bits bits;
	uint8_t first = 0;
	if (!bh_open_bits(encoder->process, object, &bits) ||
	    !bh_read_bits(encoder->process, &bits, 0, bits.size != 0, &first))
		return false;
	uint64_t size = (bits.size + 7) / 8;
	if (size > UINT32_MAX)
		encoder->error = bh_error_create(
			BH_TOO_LARGE, "a binary of %s is over the format's limit of 4 GiB",
			bh_show_size(size).text);
	put(encoder, bits.size % 8 ? BH_ETF_BITS : BH_ETF_BINARY, 1);
	put(encoder, size, 4);
	put(encoder, bits.size % 8, bits.size % 8 != 0);
	for (uint64_t at = 0; at < size && !encoder->error; at += CHUNK_BYTES) {
		size_t part = bh_min(size - at, CHUNK_BYTES);
		BH_RESERVE(*encoder->out, part);
		if (!bh_read_bits(encoder->process, &bits, at, part,
				  (uint8_t *)encoder->out->at + encoder->out->count))
			encoder->error =
				bh_error_create(BH_CORRUPT, "part of a binary is unreadable");
		encoder->out->count += part;
		flush(encoder);
	}
	return true;
}

static bool put_object(struct encoder *encoder, const struct bh_object *object)
{
	struct bh_redacted_value value;
	if (bh_open_redacted_value(encoder->process, object, &value)) {
		bh_etf_put_redacted(encoder->out, &value);
		return true;
	}
	switch (object->kind) {
	case BH_SMALL:
		bh_etf_put_integer(encoder->out, bh_small_value(object->term));
		return true;
	case BH_BIG:
		bh_etf_put_digits(encoder->out, bh_big_is_negative(object),
				  (const uint8_t *)(object->words + 1),
				  (object->size_words - 1) * BH_WORD);
		return true;
	case BH_FLOAT:
		put(encoder, BH_ETF_FLOAT, 1);
		put(encoder, object->words[1], 8);
		return true;
	case BH_ATOM:
		put_atom(encoder, object->term);
		return true;
	case BH_NIL:
		put(encoder, BH_ETF_NIL, 1);
		return true;
	case BH_CATCH:
		put_tagged(encoder, "$catch");
		return true;
	case BH_TUPLE:
		put(encoder, object->child_count < 256 ? BH_ETF_SMALL_TUPLE : BH_ETF_TUPLE, 1);
		put(encoder, object->child_count, object->child_count < 256 ? 1 : 4);
		return bh_enter(&encoder->cursor, object);
	case BH_CONS:
		return put_list(encoder, object);
	case BH_FLAT_MAP:
	case BH_HASH_MAP:
		return put_map(encoder, object);
	case BH_RECORD:
		return put_record(encoder, object);
	case BH_FUN:
	case BH_EXPORT:
		return put_fun(encoder, object);
	case BH_PID:
	case BH_PORT:
	case BH_REF:
	case BH_REMOTE_REF:
		return put_identity(encoder, object);
	default:
		return put_bits(encoder, object);
	}
}

static void end_term(struct encoder *encoder, const struct frame *frame)
{
	if (frame->level.is_list && !frame->level.is_at_tail)
		put(encoder, BH_ETF_NIL, 1);
	if (frame->level.kind != BH_FUN)
		return;
	bh_text size = {encoder->out->at, frame->size_at, encoder->out->capacity};
	bh_etf_put_number(&size, encoder->out->count - frame->size_at, 4);
	encoder->open_funs--;
}

struct bh_error *bh_encode_term(struct bh_process *process, bh_term term, bh_text *out,
				bh_sink *sink, void *context, uint64_t *unreadable)
{
	struct encoder encoder = {.process = process,
				  .out = out,
				  .sink = sink,
				  .context = context,
				  .cursor = BH_CURSOR(process, struct frame)};
	bh_enter_terms(&encoder.cursor, BH_INVALID, &term, 1);
	while (encoder.cursor.depth && !encoder.error) {
		bh_term child = BH_NONE;
		if (!bh_next_child(&encoder.cursor, &child)) {
			end_term(&encoder, bh_leave(&encoder.cursor));
			continue;
		}
		struct bh_object object = bh_open(process, child);
		if (!put_object(&encoder, &object)) {
			encoder.unreadable += child != BH_NONE;
			put_tagged(&encoder, child ? "$unreadable" : "$unset");
		}
		flush(&encoder);
	}
	bh_cursor_deinit(&encoder.cursor);
	*unreadable += encoder.unreadable;
	return encoder.error;
}
