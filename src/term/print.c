#include "term/print.h"

#include "term/notation.h"
#include "term/redacted.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define CHUNK_BYTES 4096
#define FLUSH_BYTES BH_MIB
#define LONGEST_DECIMAL_WORDS 64 // converting is quadratic, so longer numbers go in hexadecimal
#define LONGEST_STRING ((size_t)1 << 20)
#define HIDDEN_STRING "\"...\""

struct frame {
	struct bh_level level;
	const char *end;
	bool has_pairs, is_struct;
	bool has_begun, is_field; // the latter: the key that was printed last is one
};

struct printer {
	struct bh_process *process;
	struct bh_style style;
	bh_text *out;
	size_t width; // 0 for all of it
	bh_sink *sink;
	void *context;
	struct bh_error *error;
	uint64_t unreadable;
	struct bh_cursor cursor;
};

static void put(struct printer *printer, const char *text)
{
	bh_text_add(printer->out, text);
}

// Of the level that has just been entered.
static struct frame *end_with(struct printer *printer, const char *end)
{
	struct frame *frame = (struct frame *)printer->cursor.top;
	*frame = (struct frame){.level = frame->level, .end = end};
	return frame;
}

static void put_atom(struct printer *printer, bh_term atom)
{
	printer->unreadable += !bh_atom_text(printer->process->node, atom).at;
	bh_put_atom(printer->out, printer->process->node, printer->style, atom);
}

static void put_unreadable(struct printer *printer)
{
	printer->unreadable++;
	put(printer, printer->width ? "?" : "{'$unreadable'}");
}

static void flush(struct printer *printer)
{
	if (!printer->sink || printer->out->count < FLUSH_BYTES || printer->error)
		return;
	printer->error = printer->sink(printer->context, printer->out->at, printer->out->count);
	printer->out->count = 0;
}

// The fewest digits that read back the same, with the fraction that both languages insist on.
static void put_float(struct printer *printer, double value)
{
	char text[40];
	if (!isfinite(value)) {
		put_unreadable(printer);
		return;
	}
	for (int digits = 15; digits <= 17; digits++) {
		snprintf(text, sizeof(text), "%.*g", digits, value);
		if (strtod(text, NULL) == value)
			break;
	}
	int mantissa = (int)strcspn(text, "e");
	bh_text_printf(printer->out, "%.*s%s%s", mantissa, text, strchr(text, '.') ? "" : ".0",
		       text + mantissa);
}

static void put_big(struct printer *printer, const struct bh_object *big)
{
	size_t count = big->size_words - 1;
	put(printer, bh_big_is_negative(big) ? "-" : "");
	if (count > LONGEST_DECIMAL_WORDS) {
		put(printer, printer->style.is_elixir ? "0x" : "16#");
		for (size_t i = count; i && !(printer->width && count - i > printer->width / 16);
		     i--)
			bh_text_printf(printer->out, "%016" PRIX64, big->words[i]);
		return;
	}
	bh_write_magnitude(printer->out, big->words + 1, count);
}

static void put_number(struct printer *printer, const struct bh_object *number)
{
	double value = 0;
	if (!printer->style.show_data) {
		put(printer, "_");
	} else if (number->kind == BH_SMALL) {
		bh_text_printf(printer->out, "%" PRId64, bh_small_value(number->term));
	} else if (number->kind == BH_BIG) {
		put_big(printer, number);
	} else {
		memcpy(&value, number->words + 1, sizeof(value));
		put_float(printer, value);
	}
}

static bool is_ascii_text(struct bh_bytes bytes)
{
	for (size_t i = 0; i < bytes.size; i++) {
		if (bytes.at[i] < ' ' || bytes.at[i] > '~')
			return false;
	}
	return true;
}

static void put_segment(bh_text *out, struct bh_bytes bytes)
{
	if (bytes.size && is_ascii_text(bytes)) {
		bh_put_quoted(out, bytes, '"');
		return;
	}
	BH_RESERVE(*out, 4 * bytes.size + 1);
	for (size_t i = 0; i < bytes.size; i++)
		out->count += (size_t)snprintf(out->at + out->count, 5, i ? ",%u" : "%u",
					       (uint8_t)bytes.at[i]);
}

void bh_print_bytes(bh_text *out, struct bh_bytes bytes)
{
	bh_text_add(out, "<<");
	put_segment(out, bytes);
	bh_text_add(out, ">>");
}

static void put_bits(struct printer *printer, const struct bh_object *object)
{
	struct bh_bits bits;
	uint8_t chunk[CHUNK_BYTES];
	if (!printer->style.show_data) {
		put(printer, "<<...>>");
		return;
	}
	if (!bh_open_bits(printer->process, object, &bits) ||
	    !bh_read_bits(printer->process, &bits, 0, bh_min((bits.size + 7) / 8, sizeof(chunk)),
			  chunk)) {
		put_unreadable(printer);
		return;
	}
	uint64_t whole = bh_min(bits.size / 8, printer->width ? printer->width : UINT64_MAX);
	bool is_bare = printer->style.is_elixir && whole && whole * 8 == bits.size &&
		       is_ascii_text((struct bh_bytes){(char *)chunk, whole});
	put(printer, is_bare ? "" : "<<");
	for (uint64_t at = 0; at < whole && !printer->error; at += sizeof(chunk)) {
		size_t size = bh_min(whole - at, sizeof(chunk));
		if (at && !bh_read_bits(printer->process, &bits, at, size, chunk))
			printer->error =
				bh_error_create(BH_CORRUPT, "part of a binary is unreadable");
		put(printer, at ? "," : "");
		put_segment(printer->out, (struct bh_bytes){(char *)chunk, size});
		flush(printer);
	}
	unsigned odd = bits.size % 8;
	if (odd && bh_read_bits(printer->process, &bits, bits.size / 8, 1, chunk))
		bh_text_printf(printer->out, "%s%u%s%u", whole ? "," : "", chunk[0] >> (8 - odd),
			       printer->style.is_elixir ? "::" : ":", odd);
	put(printer, is_bare ? "" : ">>");
}

static void put_list(struct printer *printer, const struct bh_object *cell)
{
	BH_AUTO_TEXT bh_text string = {0};
	if (!bh_list_string(printer->process, cell->term, LONGEST_STRING, &string)) {
		put(printer, "[");
		bh_enter_value(&printer->cursor, cell);
		end_with(printer, "]");
	} else if (printer->style.show_data) {
		put(printer, printer->style.is_elixir ? "~c" : "");
		bh_put_quoted(printer->out, (struct bh_bytes){string.at, string.count}, '"');
	} else {
		put(printer, HIDDEN_STRING);
	}
}

// Without `hidden_key`.
static void put_map(struct printer *printer, const struct bh_object *map)
{
	bh_term module =
		printer->style.is_elixir ? bh_struct_module(printer->process, map) : BH_NONE;
	if (printer->width && map->words[1] > 100 * printer->width) {
		put(printer, printer->style.is_elixir ? "%{...}" : "#{...}");
	} else if (bh_enter_value(&printer->cursor, map)) {
		if (module)
			bh_put_struct_name(printer->out, bh_plain_atom(printer->process->node,
								       printer->style, module));
		put(printer, module ? "{" : printer->style.is_elixir ? "%{" : "#{");
		struct frame *frame = end_with(printer, "}");
		frame->has_pairs = true;
		frame->is_struct = module;
	} else {
		put_unreadable(printer);
	}
}

static void put_record(struct printer *printer, const struct bh_object *record)
{
	struct bh_record_type type;
	if (!bh_open_record(printer->process, record, &type)) {
		put_unreadable(printer);
		return;
	}
	put(printer, printer->width ? "#" : "{'$record',");
	put_atom(printer, type.module);
	put(printer, printer->width ? ":" : ",");
	put_atom(printer, type.name);
	put(printer, printer->width ? "{" : ",#{");
	bh_words pairs = {0};
	for (uint64_t i = 0; i < type.field_count; i++) {
		BH_PUSH(pairs, type.fields[i]);
		BH_PUSH(pairs, record->children[i + 1]);
	}
	bh_enter_terms(&printer->cursor, BH_RECORD, pairs.at, pairs.count);
	printer->cursor.top->owned = pairs.at;
	end_with(printer, printer->width ? "}" : "}}")->has_pairs = true;
}

static void put_fun(struct printer *printer, const struct bh_object *object)
{
	struct bh_fun fun;
	if (!bh_open_fun(printer->process, object, &fun)) {
		put_unreadable(printer);
	} else if (printer->width) {
		bh_put_fun(printer->out, printer->process->node, printer->style, &fun);
	} else {
		put(printer, fun.is_external ? "fun " : "{'$fun',");
		put_atom(printer, fun.module);
		put(printer, fun.is_external ? ":" : ",");
		if (fun.name)
			put_atom(printer, fun.name);
		else
			put(printer, "undefined");
		bh_text_printf(printer->out, fun.is_external ? "/%u" : ",%u,[", fun.arity);
		if (bh_enter_value(&printer->cursor, object))
			end_with(printer, "]}");
	}
}

static void put_identity(struct printer *printer, const struct bh_object *object)
{
	const char *tag = object->kind == BH_PID ? "pid" : object->kind == BH_PORT ? "port" : "ref";
	if (!printer->width)
		bh_text_printf(printer->out, "{'$%s',\"", tag);
	else if (printer->style.is_elixir && object->kind == BH_PID)
		put(printer, "#PID");
	bh_put_identity(printer->out, printer->process->node, object);
	put(printer, printer->width ? "" : "\"}");
}

// Without show_data a value looks as it does in any node.
static bool put_redacted(struct printer *printer, const struct bh_object *object)
{
	struct bh_redacted_value value;
	if ((!printer->style.show_data && object->kind != BH_CONS) ||
	    !bh_open_redacted_value(printer->process, object, &value))
		return false;
	if (!printer->style.show_data)
		put(printer, HIDDEN_STRING);
	else if (printer->width)
		bh_text_printf(printer->out, "#Redacted<%s,%" PRIu64 ",%08x>", value.kind,
			       value.size_bytes, (uint32_t)value.class);
	else
		bh_text_printf(printer->out, "{'" BH_REDACTED_TAG "',%s,%" PRIu64 ",%" PRIu64 "}",
			       value.kind, value.size_bytes, value.class);
	return true;
}

static void put_term(struct printer *printer, bh_term term)
{
	struct bh_object object = bh_open(printer->process, term);
	if (put_redacted(printer, &object))
		return;
	switch (object.kind) {
	case BH_SMALL:
	case BH_BIG:
	case BH_FLOAT:
		put_number(printer, &object);
		break;
	case BH_ATOM:
		put_atom(printer, term);
		break;
	case BH_NIL:
		put(printer, "[]");
		break;
	case BH_CONS:
		put_list(printer, &object);
		break;
	case BH_TUPLE:
		put(printer, "{");
		bh_enter(&printer->cursor, &object);
		end_with(printer, "}");
		break;
	case BH_FLAT_MAP:
	case BH_HASH_MAP:
		put_map(printer, &object);
		break;
	case BH_RECORD:
		put_record(printer, &object);
		break;
	case BH_FUN:
	case BH_EXPORT:
		put_fun(printer, &object);
		break;
	case BH_PID:
	case BH_PORT:
	case BH_REF:
	case BH_REMOTE_REF:
		put_identity(printer, &object);
		break;
	default:
		if (bh_is_binary(object.kind))
			put_bits(printer, &object);
		else if (object.kind == BH_CATCH || !term)
			put(printer, term ? "{'$catch'}" : "{'$unset'}");
		else
			put_unreadable(printer);
	}
}

static void put_child(struct printer *printer, struct frame *frame, bh_term term)
{
	struct bh_node *node = printer->process->node;
	bool is_elixir = printer->style.is_elixir;
	bool is_key = frame->has_pairs && frame->level.taken % 2;
	if (is_key && frame->is_struct && bh_atom_is(node, term, "__struct__")) {
		bh_next_child(&printer->cursor, &term);
		return;
	}
	if (frame->has_pairs && !is_key)
		put(printer, frame->is_field ? ": " : " => ");
	else if (frame->level.is_at_tail)
		put(printer, is_elixir ? " | " : "|");
	else if (frame->has_begun)
		put(printer, bh_comma(printer->style));
	frame->has_begun = true;
	frame->is_field = is_key && is_elixir && bh_is_atom(term);
	if (frame->is_field)
		bh_put_field(printer->out, bh_plain_atom(node, printer->style, term), true);
	else
		put_term(printer, term);
}

static void run(struct printer *printer, bh_term term)
{
	size_t start = printer->out->count;
	struct bh_cursor *cursor = &printer->cursor;
	*cursor = BH_CURSOR(printer->process, struct frame);
	put_term(printer, term);
	while (cursor->depth && !printer->error &&
	       !(printer->width && printer->out->count - start > printer->width)) {
		if (bh_next_child(cursor, &term))
			put_child(printer, (struct frame *)cursor->top, term);
		else
			put(printer, ((struct frame *)bh_leave(cursor))->end);
		flush(printer);
	}
	bh_cursor_deinit(cursor);
}

struct bh_error *bh_print_term(struct bh_process *process, bh_term term, bh_text *out,
			       bh_sink *sink, void *context, uint64_t *unreadable)
{
	struct printer printer = {.process = process,
				  .style = {.show_data = true},
				  .out = out,
				  .width = 0,
				  .sink = sink,
				  .context = context};
	run(&printer, term);
	*unreadable += printer.unreadable;
	return printer.error;
}

void bh_print_preview(bh_text *out, struct bh_process *process, struct bh_style style, bh_term term,
		      size_t width)
{
	struct printer printer = {.process = process,
				  .style = style,
				  .out = out,
				  .width = bh_min(width, CHUNK_BYTES)};
	size_t end = out->count + printer.width;
	run(&printer, term);
	bh_error_destroy(printer.error);
	if (out->count <= end)
		return;
	while ((out->at[end] & 0xc0) == 0x80)
		end--;
	out->count = end;
	bh_text_add(out, "...");
}
