#include "term/inspect.h"

#include "base/utf8.h"
#include "term/notation.h"
#include "term/print.h"
#include "term/redacted.h"

#include <inttypes.h>
#include <math.h>

#define LONGEST_DECIMAL_WORDS 512 // converting is quadratic, so longer numbers go in hexadecimal
#define LEAST_LABELLED 40         // bytes of text
#define REDACTED_WIDTH 100
#define FORWARD_RELEASE 29
#define LAST_YEAR 9999
#define MICROSECOND_DIGITS 6

enum layout {
	TERMS,
	PAIRS,    // key => value
	FIELDS,   // key: value, or in a native record key = value
	KEYWORDS, // {key, value} as key: value
};

struct frame {
	struct bh_level level;
	enum layout layout;
	const char *end;
	bh_term term;
	size_t start; // of its text
};

// A term that has been written, and could be named if it comes again.
struct written {
	size_t start;
	uint64_t label; // from 1, or 0
};

struct printer {
	struct bh_process *process;
	struct bh_style style;
	struct bh_notation notation;
	bh_text out;
	uint64_t most_bytes;
	struct bh_cursor cursor;
	struct bh_inspected result;
	bool may_label;
	BH_VEC(struct written) written;
	struct bh_map index; // of those, by term
	uint64_t label_count;
};

static void put(struct printer *printer, const char *erlang, const char *elixir)
{
	bh_text_add(&printer->out, printer->style.is_elixir && elixir ? elixir : erlang);
}

static uint64_t room(const struct printer *printer)
{
	return bh_less(printer->most_bytes, printer->out.count);
}

static void put_unreadable(struct printer *printer)
{
	printer->result.unreadable_count++;
	put(printer, "#Unreadable<>", NULL);
}

static struct bh_bytes text_of(struct printer *printer, bh_term atom)
{
	printer->result.unreadable_count += !bh_atom_text(printer->process->node, atom).at;
	return bh_plain_atom(printer->process->node, printer->style, atom);
}

static void put_atom(struct printer *printer, bh_term atom)
{
	bh_write_atom(&printer->out, printer->notation, text_of(printer, atom));
}

static void put_big(struct printer *printer, const struct bh_object *big)
{
	size_t count = big->size_words - 1;
	put(printer, bh_big_is_negative(big) ? "-" : "", NULL);
	if (count > LONGEST_DECIMAL_WORDS) {
		put(printer, "16#", "0x");
		for (; count && room(printer); count--)
			bh_text_printf(&printer->out, "%016" PRIX64, big->words[count]);
		printer->result.is_cut = count;
		return;
	}
	bh_write_magnitude(&printer->out, big->words + 1, count);
}

static void put_bits(struct printer *printer, const struct bh_object *object)
{
	struct bh_bits bits = {0};
	bool is_open = bh_open_bits(printer->process, object, &bits);
	uint64_t size = bh_min((bits.size + 7) / 8, room(printer));
	BH_AUTO_FREE uint8_t *bytes = bh_alloc(size + 1, 1);
	if (!is_open || !bh_read_bits(printer->process, &bits, 0, size, bytes)) {
		put_unreadable(printer);
		return;
	}
	unsigned odd = bits.size % 8;
	printer->result.is_cut = size < (bits.size + 7) / 8;
	if (!odd && (size || printer->style.is_elixir) &&
	    bh_write_binary_text(&printer->out, printer->notation,
				 (struct bh_bytes){(char *)bytes, size}, !printer->result.is_cut))
		return;
	put(printer, "<<", NULL);
	uint64_t at = 0;
	for (; at < size && room(printer); at++) {
		put(printer, at ? bh_comma(printer->style) : "", NULL);
		if (at < bits.size / 8)
			bh_text_printf(&printer->out, "%u", bytes[at]);
		else
			bh_text_printf(&printer->out,
				       printer->style.is_elixir ? "%u::size(%u)" : "%u:%u",
				       bytes[at] >> (8 - odd), odd);
	}
	printer->result.is_cut |= at < size;
	put(printer, printer->result.is_cut ? "" : ">>", NULL);
}

// Of the level that has just been entered.
static void end_with(struct printer *printer, enum layout layout, const char *end)
{
	struct frame *frame = (struct frame *)printer->cursor.top;
	*frame = (struct frame){.level = frame->level, .layout = layout, .end = end};
}

// Takes the terms.
static void enter_terms(struct printer *printer, bh_words terms, enum layout layout,
			const char *end)
{
	bh_enter_terms(&printer->cursor, BH_TUPLE, terms.at, terms.count);
	printer->cursor.top->owned = terms.at;
	end_with(printer, layout, end);
}

static bool is_key(struct printer *printer, bh_term term)
{
	return bh_is_atom(term) &&
	       !bh_bytes_begin(bh_atom_text(printer->process->node, term), "Elixir.");
}

// Of a list that is too long, only what will be written counts.
static bool is_list_of(struct printer *printer, bh_term list, bool are_keywords)
{
	for (uint64_t left = room(printer) + 1; left && list != BH_NIL_TERM; left--) {
		struct bh_object cell = bh_open(printer->process, list);
		if (cell.kind != BH_CONS)
			return false;
		bh_term head = cell.children[0];
		if (are_keywords
			    ? !is_key(printer, bh_element(printer->process, head, 2, 0))
			    : !bh_is_small(head) || !bh_is_string_character(printer->notation,
									    bh_small_value(head)))
			return false;
		list = cell.children[1];
	}
	return true;
}

static void put_list(struct printer *printer, const struct bh_object *list)
{
	if (!is_list_of(printer, list->term, false)) {
		bool has_keys = printer->style.is_elixir && is_list_of(printer, list->term, true);
		put(printer, "[", NULL);
		bh_enter_value(&printer->cursor, list);
		end_with(printer, has_keys ? KEYWORDS : TERMS, "]");
		return;
	}
	put(printer, "\"", "~c\"");
	struct bh_object cell = *list;
	while (cell.kind == BH_CONS && room(printer)) {
		uint32_t character = (uint32_t)bh_small_value(cell.children[0]);
		cell = bh_open(printer->process, cell.children[1]);
		bh_write_character(
			&printer->out, printer->notation, character,
			cell.kind == BH_CONS ? (uint32_t)bh_small_value(cell.children[0]) : 0, '"');
	}
	printer->result.is_cut = cell.kind == BH_CONS;
	put(printer, printer->result.is_cut ? "" : "\"", NULL);
}

static bh_term field_of(struct printer *printer, const bh_words *pairs, const char *key)
{
	for (size_t i = 0; i < pairs->count; i += 2) {
		if (bh_atom_is(printer->process->node, pairs->at[i], key))
			return pairs->at[i + 1];
	}
	return BH_NONE;
}

// Elixir goes by maps:to_list/1, which used to give those of a large map in reverse.
static bool list_pairs(struct printer *printer, const struct bh_object *map, bh_words *pairs)
{
	if (!bh_is_map(map->kind) || !bh_map_pairs(printer->process, map, pairs))
		return false;
	bool is_reversed = map->kind == BH_HASH_MAP && printer->style.is_elixir &&
			   printer->notation.release < FORWARD_RELEASE;
	for (size_t i = 0; is_reversed && i < pairs->count / 4; i++) {
		bh_term *first = pairs->at + 2 * i;
		bh_term *last = pairs->at + pairs->count - 2 * i - 2;
		const bh_term kept[] = {first[0], first[1]};
		memcpy(first, last, sizeof(kept));
		memcpy(last, kept, sizeof(kept));
	}
	return true;
}

static bool put_set(struct printer *printer, const bh_words *fields)
{
	struct bh_object map = bh_open(printer->process, field_of(printer, fields, "map"));
	bh_words members = {0};
	if (!list_pairs(printer, &map, &members)) {
		free(members.at);
		return false;
	}
	members.count /= 2;
	for (size_t i = 0; i < members.count; i++)
		members.at[i] = members.at[2 * i];
	put(printer, "MapSet.new([", NULL);
	enter_terms(printer, members, TERMS, "])");
	return true;
}

static bool put_range(struct printer *printer, const bh_words *fields)
{
	bh_term first = field_of(printer, fields, "first");
	bh_term last = field_of(printer, fields, "last");
	bh_term step = field_of(printer, fields, "step");
	if (!bh_is_small(first) || !bh_is_small(last) || !bh_is_small(step) ||
	    printer->process->node->is_redacted)
		return false;
	bh_text_printf(&printer->out, "%" PRId64 "..%" PRId64, bh_small_value(first),
		       bh_small_value(last));
	if (step != bh_make_small(1) || bh_small_value(last) < bh_small_value(first))
		bh_text_printf(&printer->out, "//%" PRId64, bh_small_value(step));
	return true;
}

// Whether all these fields are small and not negative.
static bool read_numbers(struct printer *printer, const bh_words *fields, const char *const keys[3],
			 int numbers[3])
{
	for (size_t i = 0; i < 3; i++) {
		bh_term value = field_of(printer, fields, keys[i]);
		if (!bh_is_small(value) || (uint64_t)bh_small_value(value) > LAST_YEAR)
			return false;
		numbers[i] = (int)bh_small_value(value);
	}
	return true;
}

// Dates and times of the usual calendar have sigils, and a DateTime has one if it is in UTC.
static bool put_time(struct printer *printer, const bh_words *fields, char sigil)
{
	struct bh_process *process = printer->process;
	static const char *const date_keys[] = {"year", "month", "day"};
	static const char *const time_keys[] = {"hour", "minute", "second"};
	int date[3] = {0};
	int time[3] = {0};
	bh_term fraction = bh_element(process, field_of(printer, fields, "microsecond"), 2, 0);
	bh_term digits = bh_element(process, field_of(printer, fields, "microsecond"), 2, 1);
	BH_AUTO_TEXT bh_text zone = {0};
	if (sigil == 'U')
		bh_print_preview(&zone, process,
				 (struct bh_style){.is_elixir = true, .show_data = true},
				 field_of(printer, fields, "time_zone"), REDACTED_WIDTH);
	if (process->node->is_redacted ||
	    !bh_atom_is(process->node, field_of(printer, fields, "calendar"),
			"Elixir.Calendar.ISO") ||
	    (sigil == 'U' && strcmp(bh_text_string(&zone), "\"Etc/UTC\"") != 0) ||
	    (sigil != 'T' && !read_numbers(printer, fields, date_keys, date)) ||
	    (sigil != 'D' &&
	     (!read_numbers(printer, fields, time_keys, time) || !bh_is_small(fraction) ||
	      !bh_is_small(digits) || (uint64_t)bh_small_value(digits) > MICROSECOND_DIGITS)))
		return false;
	bh_text_printf(&printer->out, "~%c[", sigil);
	if (sigil != 'T')
		bh_text_printf(&printer->out, "%04d-%02d-%02d%s", date[0], date[1], date[2],
			       sigil == 'D' ? "" : " ");
	if (sigil != 'D')
		bh_text_printf(&printer->out, "%02d:%02d:%02d", time[0], time[1], time[2]);
	if (sigil != 'D' && bh_small_value(digits)) {
		BH_AUTO_FREE char *all = bh_format("%06" PRId64, bh_small_value(fraction));
		bh_text_printf(&printer->out, ".%.*s", (int)bh_small_value(digits), all);
	}
	put(printer, sigil == 'U' ? "Z]" : "]", NULL);
	return true;
}

// False unless it is one of Elixir's own that `inspect` writes in a form of its own.
static bool put_known_struct(struct printer *printer, bh_term module, const bh_words *fields)
{
	static const char *const times[] = {"Elixir.Date", "Elixir.Time", "Elixir.NaiveDateTime",
					    "Elixir.DateTime"};
	struct bh_node *node = printer->process->node;
	for (size_t i = 0; i < BH_COUNT(times); i++) {
		if (bh_atom_is(node, module, times[i]))
			return put_time(printer, fields, "DTNU"[i]);
	}
	if (bh_atom_is(node, module, "Elixir.MapSet"))
		return put_set(printer, fields);
	return bh_atom_is(node, module, "Elixir.Range") && put_range(printer, fields);
}

static void drop_marks(struct bh_node *node, bh_words *pairs)
{
	size_t kept = 0;
	for (size_t i = 0; i < pairs->count; i += 2) {
		if (bh_atom_is(node, pairs->at[i], "__struct__") ||
		    bh_atom_is(node, pairs->at[i], "__exception__"))
			continue;
		pairs->at[kept++] = pairs->at[i];
		pairs->at[kept++] = pairs->at[i + 1];
	}
	pairs->count = kept;
}

static void put_map(struct printer *printer, const struct bh_object *map)
{
	struct bh_node *node = printer->process->node;
	bh_words pairs = {0};
	if (!list_pairs(printer, map, &pairs)) {
		free(pairs.at);
		put_unreadable(printer);
		return;
	}
	bool has_fields = printer->style.is_elixir;
	for (size_t i = 0; has_fields && i < pairs.count; i += 2)
		has_fields = is_key(printer, pairs.at[i]);
	bh_term module = has_fields ? bh_struct_module(printer->process, map) : BH_NONE;
	if (module && put_known_struct(printer, module, &pairs)) {
		free(pairs.at);
		return;
	}
	put(printer, "#", "%");
	if (module) {
		put_atom(printer, module);
		drop_marks(node, &pairs);
	}
	put(printer, "{", NULL);
	enter_terms(printer, pairs, has_fields ? FIELDS : PAIRS, "}");
}

static void put_record(struct printer *printer, const struct bh_object *record)
{
	struct bh_record_type type;
	bh_words pairs = {0};
	bool is_sound = bh_open_record(printer->process, record, &type);
	for (uint64_t i = 0; is_sound && i < type.field_count; i++) {
		int64_t position = bh_record_position(printer->process, &type, i);
		is_sound = position >= 0;
		BH_PUSH(pairs, is_sound ? type.fields[position] : BH_NONE);
		BH_PUSH(pairs, record->children[position + 1]);
	}
	if (!is_sound) {
		free(pairs.at);
		put_unreadable(printer);
		return;
	}
	struct bh_notation erlang = {.release = printer->notation.release};
	put(printer, "#", NULL);
	bh_write_atom(&printer->out, erlang, text_of(printer, type.module));
	put(printer, ":", NULL);
	bh_write_atom(&printer->out, erlang, text_of(printer, type.name));
	put(printer, "{", NULL);
	enter_terms(printer, pairs, FIELDS, "}");
}

// The compiler calls a fun in f/2 "-f/2-fun-0-".
static void put_origin(struct printer *printer, struct bh_bytes name)
{
	const char *slash = name.size && *name.at == '-' ? memchr(name.at, '/', name.size) : NULL;
	const char *end = slash ? memchr(slash, '-', (size_t)(name.at + name.size - slash)) : NULL;
	put(printer, ".", NULL);
	bh_write_key(&printer->out,
		     end ? (struct bh_bytes){name.at + 1, (size_t)(slash - name.at - 1)} : name);
	for (; end && slash < end; slash++)
		bh_write_character(&printer->out, printer->notation, (uint8_t)*slash, 0, '"');
}

static void put_fun(struct printer *printer, const struct bh_object *object)
{
	struct bh_node *node = printer->process->node;
	struct bh_fun fun;
	if (!bh_open_fun(printer->process, object, &fun)) {
		put_unreadable(printer);
		return;
	}
	struct bh_bytes module = bh_plain_name(node, printer->style, fun.module);
	struct bh_bytes name = bh_plain_name(node, printer->style, fun.name);
	if (fun.is_external) {
		put(printer, "fun ", "&");
		bh_write_atom(&printer->out, printer->notation, module);
		put(printer, ":", ".");
		if (printer->style.is_elixir)
			bh_write_key(&printer->out, name);
		else
			bh_write_atom(&printer->out, printer->notation, name);
		bh_text_printf(&printer->out, "/%u", fun.arity);
	} else if (printer->style.is_elixir) {
		bh_text_printf(&printer->out, "#Function<%u.%u/%u in ", fun.index, fun.old_unique,
			       fun.arity);
		bh_write_atom(&printer->out, printer->notation, module);
		if (fun.name)
			put_origin(printer, name);
		put(printer, ">", NULL);
	} else {
		put(printer, "#Fun<", NULL);
		bh_text_escape(&printer->out, module, 0);
		bh_text_printf(&printer->out, ".%u.%u>", fun.old_index, fun.old_unique);
	}
}

static void put_identity(struct printer *printer, const struct bh_object *object)
{
	BH_AUTO_TEXT bh_text text = {0};
	bh_put_identity(&text, printer->process->node, object);
	if (object->kind == BH_PORT)
		put(printer, "#Port", NULL);
	else if (object->kind == BH_PID)
		put(printer, "", "#PID");
	else
		put(printer, "#Ref", "#Reference");
	put(printer, strchr(bh_text_string(&text), '<'), NULL);
}

static void put_object(struct printer *printer, const struct bh_object *object)
{
	struct bh_redacted_value redacted;
	double real = NAN;
	if (object->kind == BH_FLOAT)
		memcpy(&real, object->words + 1, sizeof(real));
	if (bh_open_redacted_value(printer->process, object, &redacted)) {
		bh_print_preview(&printer->out, printer->process,
				 (struct bh_style){.show_data = true}, object->term,
				 REDACTED_WIDTH);
	} else if (object->kind == BH_SMALL) {
		bh_text_printf(&printer->out, "%" PRId64, bh_small_value(object->term));
	} else if (object->kind == BH_BIG) {
		put_big(printer, object);
	} else if (isfinite(real)) {
		bh_write_float(&printer->out, printer->notation, real);
	} else if (object->kind == BH_ATOM) {
		put_atom(printer, object->term);
	} else if (object->kind == BH_NIL) {
		put(printer, "[]", NULL);
	} else if (object->kind == BH_CONS) {
		put_list(printer, object);
	} else if (object->kind == BH_TUPLE) {
		put(printer, "{", NULL);
		bh_enter(&printer->cursor, object);
		end_with(printer, TERMS, "}");
	} else if (bh_is_map(object->kind)) {
		put_map(printer, object);
	} else if (object->kind == BH_RECORD) {
		put_record(printer, object);
	} else if (object->kind == BH_FUN || object->kind == BH_EXPORT) {
		put_fun(printer, object);
	} else if (object->kind == BH_PID || object->kind == BH_PORT || object->kind == BH_REF ||
		   object->kind == BH_REMOTE_REF) {
		put_identity(printer, object);
	} else if (bh_is_binary(object->kind)) {
		put_bits(printer, object);
	} else {
		put_unreadable(printer);
	}
}

static void put_label(bh_text *out, struct bh_style style, uint64_t label)
{
	bh_text_printf(out, "%s%" PRIu64, style.is_elixir ? "shared" : "Shared", label);
}

static void remember(struct printer *printer, bh_term term, size_t start)
{
	if (!printer->may_label || !bh_is_pointer(term) ||
	    printer->out.count - start < LEAST_LABELLED)
		return;
	BH_PUSH(printer->written, (struct written){.start = start});
	*bh_map_at(&printer->index, term) = printer->written.count;
}

static void put_term(struct printer *printer, bh_term term)
{
	uint64_t number = bh_is_pointer(term) ? bh_map_get(&printer->index, term) : 0;
	if (number) {
		struct written *written = &printer->written.at[number - 1];
		written->label = written->label ? written->label : ++printer->label_count;
		put_label(&printer->out, printer->style, written->label);
		return;
	}
	size_t start = printer->out.count;
	size_t depth = printer->cursor.depth;
	struct bh_object object = bh_open(printer->process, term);
	put_object(printer, &object);
	if (printer->cursor.depth == depth) {
		remember(printer, term, start);
		return;
	}
	struct frame *frame = (struct frame *)printer->cursor.top;
	frame->term = term;
	frame->start = start;
}

static void put_key(struct printer *printer, bh_term key)
{
	if (printer->style.is_elixir)
		bh_write_key(&printer->out, text_of(printer, key));
	else
		put_atom(printer, key);
	put(printer, " = ", ": ");
}

static void put_child(struct printer *printer, const struct frame *frame, bh_term term)
{
	bool has_pairs = frame->layout == PAIRS || frame->layout == FIELDS;
	bool is_value = has_pairs && frame->level.taken % 2 == 0;
	if (is_value)
		put(printer, frame->layout == PAIRS ? " => " : "", NULL);
	else if (frame->level.is_at_tail)
		put(printer, "|", " | ");
	else if (frame->level.taken > 1)
		put(printer, ",", ", ");
	if (frame->layout == KEYWORDS) {
		put_key(printer, bh_element(printer->process, term, 2, 0));
		put_term(printer, bh_element(printer->process, term, 2, 1));
	} else if (frame->layout == FIELDS && !is_value) {
		put_key(printer, term);
	} else {
		put_term(printer, term);
	}
}

static void run(struct printer *printer, bh_term term)
{
	struct bh_cursor *cursor = &printer->cursor;
	*cursor = BH_CURSOR(printer->process, struct frame);
	printer->out.count = 0;
	printer->result = (struct bh_inspected){0};
	put_term(printer, term);
	while (cursor->depth && !printer->result.is_cut) {
		if (!room(printer)) {
			printer->result.is_cut = true;
		} else if (bh_next_child(cursor, &term)) {
			put_child(printer, (struct frame *)cursor->top, term);
		} else {
			const struct frame *frame = bh_leave(cursor);
			put(printer, frame->end, NULL);
			remember(printer, frame->term, frame->start);
		}
	}
	put(printer, printer->result.is_cut ? "..." : "", NULL);
	bh_cursor_deinit(cursor);
}

static int compare_starts(const void *a, const void *b)
{
	return bh_order(((const struct written *)a)->start, ((const struct written *)b)->start);
}

struct bh_inspected bh_inspect(bh_text *out, struct bh_process *process, struct bh_style style,
			       bh_term term, uint64_t most_bytes)
{
	struct printer printer = {
		.process = process,
		.style = style,
		.notation = {.is_elixir = style.is_elixir, .release = process->node->release},
		.most_bytes = most_bytes};
	run(&printer, term);
	printer.may_label = printer.result.is_cut;
	if (printer.may_label)
		run(&printer, term);
	BH_SORT(printer.written, compare_starts);
	size_t done = 0;
	BH_EACH(written, printer.written) {
		if (!written->label)
			continue;
		bh_text_append(out, printer.out.at + done, written->start - done);
		put_label(out, style, written->label);
		bh_text_add(out, " = ");
		done = written->start;
	}
	bh_text_append(out, printer.out.at + done, printer.out.count - done);
	printer.result.has_labels = printer.label_count;
	bh_text_deinit(&printer.out);
	free(printer.written.at);
	bh_map_deinit(&printer.index);
	return printer.result;
}
