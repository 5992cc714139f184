// Terms as the VM prints them, which is how a dump gives the messages of timers. They are built for
// their shapes and sizes: the contents of binaries and funs are not kept.
#include "source/crash_dump/heap.h"

struct container {
	enum bh_kind kind;
	bool has_tail;
	size_t first; // among the builder's values
};

// The VM escapes a quote, and in a string a newline, but not a backslash.
static void take_text(struct bh_text_cursor *text, bool is_string, bh_text *out)
{
	while (text->at < text->end && !bh_eat(text, "\"")) {
		char next = bh_eat(text, "\\\"")               ? '"'
			    : is_string && bh_eat(text, "\\n") ? '\n'
							       : bh_next_char(text);
		BH_PUSH(*out, next);
	}
}

// <<"text">>, <<1,2,3>> or <<100 bytes>>
static bh_term take_binary(struct bh_dump_builder *builder, struct bh_text_cursor *text)
{
	static const char zeros[BH_LONGEST_HEAP_BINARY];
	builder->bytes.count = 0;
	if (bh_eat(text, "\""))
		take_text(text, false, &builder->bytes);
	uint64_t size = builder->bytes.count;
	for (struct bh_text_cursor rest = bh_take_until(text, '>'); rest.at < rest.end; size++) {
		struct bh_text_cursor part = bh_take_until(&rest, ',');
		uint64_t number = bh_take_digits(&part);
		size += bh_eat(&part, " bytes") ? number - 1 : 0;
	}
	if (!bh_eat(text, ">"))
		return BH_NONE;
	return size <= BH_LONGEST_HEAP_BINARY
		       ? bh_build_bytes(&builder->terms, (struct bh_bytes){zeros, size})
		       : bh_build_view(builder, 0, 0, size, true);
}

static bh_term take_number(struct bh_dump_builder *builder, struct bh_text_cursor *text)
{
	struct bh_text_cursor whole = *text;
	bool is_negative = bh_eat(text, "-");
	uint64_t value = bh_take_quantity(text);
	bool is_float = bh_eat(text, ".");
	while (is_float && text->at < text->end && strchr("0123456789e+-", *text->at))
		text->at++;
	whole.end = text->at;
	if (is_float)
		return bh_build_printed_float(builder, whole);
	return value == BH_UNKNOWN ? bh_build_integer(builder, whole, 10)
				   : bh_make_small(is_negative ? -(int64_t)value : (int64_t)value);
}

// BH_NONE if there is none.
static bh_term take_leaf(struct bh_dump_builder *builder, struct bh_text_cursor *text)
{
	const char *start = text->at;
	if (bh_at_digit(*text) || *start == '-')
		return take_number(builder, text);
	if (bh_eat(text, "<<"))
		return take_binary(builder, text);
	if (*start == '<')
		return bh_build_printed_identity(builder, BH_PID, text);
	if (bh_eat(text, "#Port"))
		return bh_build_printed_identity(builder, BH_PORT, text);
	if (bh_eat(text, "#Ref"))
		return bh_build_printed_identity(builder, BH_REF, text);
	if (bh_eat(text, "#Fun<")) {
		bh_take_until(text, '>');
		return bh_build_unreadable(builder);
	}
	if (bh_eat(text, "fun ")) {
		bh_take_until(text, '/');
		bh_take_digits(text);
		return bh_build_unreadable(builder);
	}
	builder->bytes.count = 0;
	if (bh_eat(text, "\""))
		take_text(text, true, &builder->bytes);
	else
		bh_take_printed_name(text, &builder->bytes);
	struct bh_bytes name = {bh_text_string(&builder->bytes), builder->bytes.count};
	if (*start == '"')
		return bh_build_string(&builder->terms, name);
	return text->at > start ? bh_intern_atom(&builder->dump->symbols, &builder->cache, name)
				: BH_NONE;
}

bh_term bh_build_printed(struct bh_dump_builder *builder, struct bh_text_cursor text)
{
	BH_VEC(struct container) open = {0};
	bh_words *values = &builder->terms.values;
	size_t first = values->count;
	bool is_sound = true;
	while (is_sound && text.at < text.end && (open.count || values->count == first)) {
		if (bh_eat(&text, ",") || bh_eat(&text, " ") || bh_eat(&text, "=>"))
			continue;
		enum bh_kind kind = bh_eat(&text, "{")    ? BH_TUPLE
				    : bh_eat(&text, "[")  ? BH_CONS
				    : bh_eat(&text, "#{") ? BH_FLAT_MAP
							  : BH_INVALID;
		bh_term term = BH_NONE;
		if (kind) {
			BH_PUSH(open, (struct container){.kind = kind,
							 .has_tail = false,
							 .first = values->count});
		} else if (open.count && bh_eat(&text, "|")) {
			BH_LAST(open).has_tail = true;
		} else if (open.count && (bh_eat(&text, "}") || bh_eat(&text, "]"))) {
			struct container done = open.at[--open.count];
			if (done.kind == BH_CONS && !done.has_tail)
				BH_PUSH(*values, BH_NIL_TERM);
			term = bh_build_container(&builder->terms, done.kind, done.first);
		} else {
			// A text that ends in a backslash seems to go on, and then the next one is
			// read inside out. Its words must not pass for atoms.
			term = take_leaf(builder, &text);
			is_sound = term && (text.at == text.end || strchr(",|]}= \r\n", *text.at));
		}
		if (term)
			BH_PUSH(*values, term);
	}
	is_sound = is_sound && !open.count && values->count > first;
	free(open.at);
	values->count = first;
	return is_sound ? values->at[first] : bh_build_unreadable(builder);
}
