// The lines of =proc_heap and =literals: "<address>:<object>", in any order.
#include "source/crash_dump/decode.h"
#include "source/crash_dump/heap.h"
#include "source/crash_dump/links.h"

#define LARGEST_BINARY ((uint64_t)1 << 44)
#define MOST_BRANCHES 16
#define UNCOUNTED (UINT32_MAX / 2) // references

// Anything but a pointer.
static inline __attribute__((always_inline)) bh_term
take_immediate(struct bh_dump_builder *builder, char tag, struct bh_text_cursor *text)
{
	if (tag == 'I') {
		bool is_negative = bh_eat(text, "-");
		uint64_t value = bh_take_digits(text);
		return bh_make_small((int64_t)(is_negative ? -value : value));
	}
	if (tag == 'A') {
		uint64_t size = bh_take_hex(text);
		if (!bh_eat(text, ":") || size > bh_min(bh_left(*text), BH_LONGEST_ATOM))
			return BH_NONE;
		text->at += size;
		return bh_intern_atom(&builder->dump->symbols, &builder->cache,
				      (struct bh_bytes){text->at - size, size});
	}
	if (tag == 'P' || tag == 'p') {
		struct bh_text_cursor local = *text;
		bh_term pid = tag == 'P' ? bh_take_local_pid(&local) : BH_NONE;
		if (pid) {
			*text = local;
			return pid;
		}
		struct bh_text_cursor rest = *text; // so that the caller's can stay in registers
		bh_term term =
			bh_build_printed_identity(builder, tag == 'P' ? BH_PID : BH_PORT, &rest);
		*text = rest;
		return term;
	}
	text->at -= tag == '\n';
	return tag == 'N' ? BH_NIL_TERM : BH_NONE;
}

bh_term bh_take_root(struct bh_dump_builder *builder, struct bh_text_cursor *text)
{
	char tag = bh_next_char(text);
	return tag == 'H' ? bh_resolve(builder, bh_take_hex(text))
			  : take_immediate(builder, tag, text);
}

// Fills words from `at` on. From the first element that makes no sense, they are unreadable. If
// more follows the last, the halves of two lines have been joined.
static inline __attribute__((always_inline)) bool
take_elements(struct bh_dump_builder *builder, struct bh_text_cursor *text, size_t at, size_t count)
{
	const struct bh_dump *dump = builder->dump;
	struct bh_text_cursor rest = *text;
	size_t i = 0;
	for (; i < count; i++) {
		if (i && !bh_eat(&rest, ",") && !bh_eat(&rest, "|") && !bh_eat(&rest, ":"))
			break;
		char tag = bh_next_char(&rest);
		bh_term term = BH_NONE;
		if (tag == 'H') {
			bh_addr address = bh_take_hex(&rest);
			term = bh_dumped_literal(dump, address);
			if (!term)
				BH_PUSH(builder->links, (uint32_t)(at + i));
			term = term ? term : address;
		} else if (!(term = take_immediate(builder, tag, &rest))) {
			break;
		}
		builder->terms.words.at[at + i] = term;
	}
	*text = rest;
	for (size_t lost = i; lost < count; lost++)
		builder->terms.words.at[at + lost] = bh_build_unreadable(builder);
	bh_eat(&rest, ":"); // after the keys of an empty map
	return i == count && (!bh_left(rest) || (unsigned char)*rest.at <= ' ');
}

// "<count>:", which is no more than the characters that its elements need.
static inline __attribute__((always_inline)) bool take_count(struct bh_text_cursor *text,
							     uint64_t *count)
{
	*count = bh_take_hex(text);
	return bh_eat(text, ":") &&
	       *count <= bh_min((bh_left(*text) + 1) / 2, BH_MOST_BUILT_WORDS / 2);
}

static bh_term take_map(struct bh_dump_builder *builder, struct bh_text_cursor *text)
{
	char form = bh_next_char(text);
	uint64_t size = form == 'h' ? bh_take_hex(text) : 0;
	uint64_t count = 0;
	if ((form == 'h' && !bh_eat(text, ":")) || !take_count(text, &count) ||
	    (form != 'f' && ((form != 'h' && form != 'n') || count > MOST_BRANCHES)))
		return BH_NONE;
	size_t head = form == 'n' ? 1 : 2;
	size_t children = count + (form == 'f');
	size_t at = bh_add_box(&builder->terms, BH_FLAT_MAP, head + children);
	if (form != 'n')
		builder->terms.words.at[at + 1] = form == 'f' ? count : size;
	if (form != 'f')
		builder->terms.words.at[at] = bh_branch_header(
			builder->terms.encoding, form == 'n' ? BH_MAP_NODE : BH_HASH_MAP, count);
	return take_elements(builder, text, at + head, children) ? bh_boxed_at(&builder->terms, at)
								 : BH_NONE;
}

bool bh_take_data(struct bh_dump_builder *builder, struct bh_text_cursor *text)
{
	uint64_t size = bh_take_hex(text);
	if (!bh_eat(text, ":"))
		return false;
	builder->bytes.count = 0;
	size_t length =
		builder->dump->is_base64 ? bh_decode_usual(*text, size, &builder->bytes) : 0;
	text->at += length;
	if (length)
		return true;
	struct bh_text_cursor rest = *text;
	struct bh_text_cursor data = bh_take_line(&rest);
	data = bh_take_until(&data, ':');
	text->at = data.end;
	return bh_dump_decode(builder->dump, data, &builder->bytes) && builder->bytes.count >= size;
}

// Adds it to the process's binaries, and returns its index there.
static size_t refer_to(struct bh_dump_builder *builder, bh_addr address,
		       const struct bh_dumped_binary *written, uint64_t least_bytes)
{
	struct bh_process *process = &builder->process;
	bh_addr place = written ? BH_WRITTEN_BINARIES + written->start
				: BH_ABSENT_BINARIES + address % BH_WRITTEN_BINARIES;
	// What comes before all others in the dump cannot have been met yet.
	bool is_new = written && (!process->binaries.count || place < builder->lowest_binary);
	if (!is_new)
		bh_dump_index_held(builder);
	struct bh_binary *binary = is_new ? NULL : bh_process_binary(process, place);
	if (!binary) {
		builder->lowest_binary =
			process->binaries.count ? bh_min(builder->lowest_binary, place) : place;
		BH_PUSH(process->binaries,
			(struct bh_binary){.address = place,
					   .contents = place,
					   .size_bytes = written ? written->size_bytes : 0,
					   .stamp = place,
					   .references = written && written->mentions
								 ? written->mentions
								 : UNCOUNTED});
		binary = &BH_LAST(process->binaries);
	}
	if (!binary->handles++)
		BH_PUSH(builder->handles, BH_NONE);
	if (!written)
		binary->size_bytes = bh_max(binary->size_bytes, least_bytes);
	builder->tally.handle_bytes += binary->size_bytes;
	return (size_t)(binary - process->binaries.at);
}

static size_t add_slice(struct bh_dump_builder *builder, uint64_t offset, uint64_t size,
			bh_term whole)
{
	size_t at = bh_add_box(&builder->terms, BH_SLICE, BH_SLICE_WHOLE + 1);
	builder->terms.words.at[at + BH_SLICE_OFFSET] = offset;
	builder->terms.words.at[at + BH_SLICE_SIZE] = size;
	builder->terms.words.at[at + BH_SLICE_WHOLE] = whole;
	return at;
}

static bh_term build_view(struct bh_dump_builder *builder, bh_addr address,
			  const struct bh_dumped_binary *written, uint64_t offset, uint64_t size,
			  bool is_handle)
{
	if (size > LARGEST_BINARY)
		return BH_NONE;
	bool is_recent = bh_dumps_slices_only(builder->dump->node.release);
	size_t index = refer_to(builder, address, written, size);
	const struct bh_binary *binary = &builder->process.binaries.at[index];
	// From OTP 27 the VM sometimes writes an address in place of the offset.
	offset = offset > binary->size_bytes || size > binary->size_bytes - offset ? 0 : offset;
	is_handle &= !is_recent;
	if (is_handle || !builder->handles.at[index]) {
		size_t at = bh_add_box(&builder->terms, BH_HANDLE, is_recent ? 3 : 6);
		builder->terms.words.at[at + BH_HANDLE_BINARY] = binary->address;
		builder->terms.words.at[at + BH_HANDLE_SIZE] =
			is_handle ? size : binary->size_bytes;
		if (is_handle) {
			builder->terms.words.at[at + BH_HANDLE_OFFSET] = offset;
			return bh_boxed_at(&builder->terms, at);
		}
		builder->handles.at[index] = bh_boxed_at(&builder->terms, at);
	}
	return bh_boxed_at(&builder->terms,
			   add_slice(builder, offset, size, builder->handles.at[index]));
}

bh_term bh_build_view(struct bh_dump_builder *builder, bh_addr address, uint64_t offset,
		      uint64_t size, bool is_handle)
{
	return build_view(builder, address,
			  bh_dumped_binary(builder->dump, address, &builder->guess), offset, size,
			  is_handle);
}

static bh_term take_binary(struct bh_dump_builder *builder, struct bh_text_cursor *text)
{
	char form = bh_next_char(text);
	if (form == 'h')
		return bh_take_data(builder, text)
			       ? bh_build_bytes(
					 &builder->terms,
					 (struct bh_bytes){builder->bytes.at, builder->bytes.count})
			       : BH_NONE;
	bh_addr address = bh_take_hex(text);
	uint64_t offset = bh_eat(text, ":") ? bh_take_hex(text) : 0;
	if ((form != 'c' && form != 's') || !bh_eat(text, ":"))
		return BH_NONE;
	uint64_t size = bh_take_hex(text);
	const struct bh_dumped_binary *written =
		bh_dumped_binary(builder->dump, address, &builder->guess);
	if (form == 'c' && !written && builder->dump->is_base64)
		builder->dump->lacks_binaries = true;
	if (form == 'c' || written)
		return build_view(builder, address, written, offset, size, form == 'c');
	size_t at = add_slice(builder, offset, size, address);
	BH_PUSH(builder->links, (uint32_t)(at + BH_SLICE_WHOLE));
	if (offset + size > BH_LONGEST_HEAP_BINARY) {
		builder->tally.has_orphan_slices = true;
		builder->tally.handle_bytes += bh_min(size, UINT32_MAX);
	}
	return bh_boxed_at(&builder->terms, at);
}

static bh_term take_number(struct bh_dump_builder *builder, char tag, struct bh_text_cursor *text)
{
	struct bh_text_cursor rest = *text;
	struct bh_text_cursor digits = bh_take_line(&rest);
	text->at = digits.end;
	if (tag == 'F') {
		bh_take_until(&digits, ':');
		return bh_build_printed_float(builder, digits);
	}
	if (!memchr(digits.at, '#', bh_left(digits)))
		return bh_build_integer(builder, digits, 10);
	builder->bytes.count = 0;
	bh_text_add(&builder->bytes, bh_eat(&digits, "-") ? "-" : "");
	bh_take_until(&digits, '#');
	bh_text_append(&builder->bytes, digits.at, bh_left(digits));
	const char *joined = bh_text_string(&builder->bytes);
	return bh_build_integer(builder,
				(struct bh_text_cursor){joined, joined + builder->bytes.count}, 16);
}

// The elements of a tuple are written last first, but a list's head comes before its tail.
static bh_term take_cell(struct bh_dump_builder *builder, struct bh_text_cursor *text)
{
	size_t at = bh_add_words(&builder->terms, 2);
	size_t first = builder->links.count;
	bool is_sound = take_elements(builder, text, at, 2);
	if (builder->links.count == first + 2) {
		builder->links.at[first] = (uint32_t)at + 1;
		builder->links.at[first + 1] = (uint32_t)at;
	}
	return is_sound ? bh_make_cons(builder->terms.base + at * BH_WORD) : BH_NONE;
}

bh_term bh_take_object(struct bh_dump_builder *builder, struct bh_text_cursor *text)
{
	char tag = bh_next_char(text);
	uint64_t count = 0;
	size_t at = builder->terms.words.count;
	switch (tag) {
	case 'l':
		return take_cell(builder, text);
	case 't':
		if (!take_count(text, &count))
			return BH_NONE;
		bh_add_words(&builder->terms, count + 1);
		builder->terms.words.at[at] =
			bh_box_header(builder->terms.encoding, BH_TUPLE, count);
		return take_elements(builder, text, at + 1, count)
			       ? bh_boxed_at(&builder->terms, at)
			       : BH_NONE;
	case 'M':
		return take_map(builder, text);
	case 'Y':
		return take_binary(builder, text);
	case 'F':
	case 'B':
		return take_number(builder, tag, text);
	case 'E':
		return bh_take_data(builder, text)
			       ? bh_build_external(
					 builder,
					 (struct bh_bytes){builder->bytes.at, builder->bytes.count},
					 NULL)
			       : BH_NONE;
	case 'R': // what keeps the code of a fun loaded
		return BH_NIL_TERM;
	default:
		return take_immediate(builder, tag, text);
	}
}

void bh_build_lines(struct bh_dump_builder *builder, struct bh_text_cursor *rest, const char *stop)
{
	struct bh_dump *dump = builder->dump;
	struct bh_text_cursor text = *rest;
	while (text.at < stop && bh_has_room(builder, 0, 1)) {
		if (bh_eat(&text, "\n") || bh_eat(&text, "\r"))
			continue;
		bh_addr address = bh_take_hex(&text);
		size_t link = bh_expect(builder, address);
		bh_term term = bh_eat(&text, ":") ? bh_take_object(builder, &text) : BH_NONE;
		bh_place_object(builder, (struct bh_built){address, term ? term : dump->unreadable},
				link);
		if (!term) {
			builder->lacks_terms = builder->has_hole = true;
			dump->skipped_count++;
		}
		if (!bh_eat(&text, "\n"))
			bh_take_until(&text, '\n');
	}
	*rest = text;
}

void bh_dump_load_literals(struct bh_dump *dump)
{
	struct bh_dump_builder *builder = bh_dump_builder_create(dump);
	builder->terms.base = BH_BUILT_LITERALS;
	bh_build_objects(builder, bh_dump_text(dump, dump->literals), dump->jobs);
	bh_addr lowest = UINT64_MAX;
	bh_addr highest = 0;
	BH_EACH(object, builder->objects) {
		*bh_map_at(&dump->literal_index, object->address) = object->term;
		lowest = bh_min(lowest, object->address);
		highest = bh_max(highest, object->address);
	}
	dump->literal_addresses = (struct bh_span){lowest, bh_less(highest, lowest) + 1};
	dump->literal_words = builder->terms.words;
	dump->node.literals =
		(struct bh_span){BH_BUILT_LITERALS, builder->terms.words.count * BH_WORD};
	builder->terms.words = (bh_words){0};
	bh_dump_builder_destroy(builder);
}
