#include "source/crash_dump/builder.h"

#include <math.h>
#include <tommath.h>

#define LONGEST_INTEGER 20000 // digits; converting them takes quadratic time

static const uint8_t subtags[BH_MATCH + 1] = {
	[BH_BIG] = 2,    [BH_REF] = 4,    [BH_FUN] = 5,         [BH_FLOAT] = 6,
	[BH_EXPORT] = 7, [BH_HANDLE] = 8, [BH_HEAP_BINARY] = 9, [BH_SLICE] = 10,
	[BH_PID] = 12,   [BH_PORT] = 13,  [BH_REMOTE_REF] = 14, [BH_FLAT_MAP] = 15};

void bh_set_encoding(struct bh_encoding *encoding, unsigned release)
{
	uint8_t fun_words = release <= 24 ? 6 : release <= 26 ? 5 : release == 27 ? 3 : 2;
	*encoding = (struct bh_encoding){.fun_terms = fun_words,
					 .fun_env = fun_words,
					 .env_shift = 16,
					 .env_mask = 0xff,
					 .handle_binary = BH_HANDLE_BINARY};
	for (size_t kind = 0; kind < BH_COUNT(subtags); kind++)
		encoding->kinds[subtags[kind]] = (uint8_t)kind;
	encoding->kinds[0] = BH_TUPLE;
	encoding->kinds[subtags[BH_BIG] + 1] = BH_BIG;
}

struct bh_builder *bh_builder_create(struct bh_dump *dump)
{
	struct bh_builder *builder = bh_alloc(1, sizeof(*builder));
	builder->dump = dump;
	builder->base = BH_BUILT_HEAP;
	bh_process_init(&builder->process, &dump->node);
	return builder;
}

void bh_builder_destroy(struct bh_builder *builder)
{
	if (!builder)
		return;
	bh_process_deinit(&builder->process);
	free(builder->words.at);
	free(builder->values.at);
	free(builder->slots.at);
	free(builder->handles.at);
	free(builder->bytes.at);
	free(builder->objects.at);
	free(builder->table.at);
	free(builder->roots.at);
	free(builder->late_links.at);
	free(builder->links.at);
	free(builder);
}

void bh_builder_begin(struct bh_builder *builder)
{
	bh_process_deinit(&builder->process);
	builder->words.count = builder->values.count = builder->slots.count = 0;
	builder->handles.count = builder->links.count = builder->objects.count =
		builder->table.count = 0;
	builder->roots.count = builder->next_root = builder->late_links.count = 0;
	builder->lacks_terms = builder->has_hole = false;
}

void bh_builder_finish(struct bh_builder *builder)
{
	// The graph of a large heap needs the room.
	if (builder->objects.count > BH_MIB) {
		free(builder->objects.at);
		free(builder->table.at);
		memset(&builder->objects, 0, sizeof(builder->objects));
		builder->table = (bh_ids){0};
	}
	bh_process_add_area(&builder->process, builder->base, builder->words.count,
			    builder->words.at);
}

uint64_t bh_box_header(enum bh_kind kind, uint64_t arity)
{
	return arity << 6 | (uint64_t)subtags[kind] << 2;
}

size_t bh_add_box(struct bh_builder *builder, enum bh_kind kind, size_t words)
{
	size_t at = bh_add_words(builder, words);
	memset(builder->words.at + at, 0, words * BH_WORD);
	builder->words.at[at] =
		bh_box_header(kind, kind == BH_FUN || kind == BH_FLAT_MAP ? 0 : words - 1);
	return at;
}

bh_term bh_build_unreadable(struct bh_builder *builder)
{
	builder->lacks_terms = true;
	return builder->dump->unreadable;
}

// On a 32-bit VM the bytes took more words than they need here.
static size_t add_raw(struct bh_builder *builder, enum bh_kind kind, size_t head,
		      struct bh_bytes bytes)
{
	uint64_t word = bh_word_bytes(&builder->dump->node);
	size_t at = bh_add_box(builder, kind, head + (bytes.size + word - 1) / word);
	if (bytes.size)
		memcpy(builder->words.at + at + head, bytes.at, bytes.size);
	return at;
}

// The VM writes 21 digits, as in 3.33333333333333314830e-01, which is far closer to a double than
// doubles are to each other. So the first 19, scaled with one rounding to 64 bits, settle which.
// False for any other form, and for a number that is not that close to one.
static bool read_usual_float(struct bh_text_cursor text, double *value)
{
	static const long double tens[] = {1e0L,  1e1L,  1e2L,  1e3L,  1e4L,  1e5L,  1e6L,
					   1e7L,  1e8L,  1e9L,  1e10L, 1e11L, 1e12L, 1e13L,
					   1e14L, 1e15L, 1e16L, 1e17L, 1e18L, 1e19L, 1e20L,
					   1e21L, 1e22L, 1e23L, 1e24L, 1e25L, 1e26L, 1e27L};
	bool is_negative = bh_eat(&text, "-");
	if (bh_left(text) != strlen("3.33333333333333314830e-01"))
		return false;
	bh_lanes start = bh_lanes_at(text.at);
	bh_lanes end = bh_lanes_at(text.end - sizeof(end));
	if (bh_matches((bh_lanes)(start - '0' > 9)) != 0xf0 || start[1] != '.' ||
	    bh_matches((bh_lanes)(end - '0' > 9)) != (uint64_t)0xff << 48 || end[12] != 'e' ||
	    (end[13] != '-' && end[13] != '+'))
		return false;
	uint64_t high = start[0] - (uint64_t)'0';
	uint64_t low = 0;
	for (size_t i = 0; i < 9; i++) {
		high = high * 10 + (uint64_t)(text.at[2 + i] - '0');
		low = low * 10 + (uint64_t)(text.at[11 + i] - '0');
	}
	int power = ((end[14] - '0') * 10 + end[15] - '0') * (end[13] == '-' ? -1 : 1) - 18;
	if ((size_t)abs(power) >= BH_COUNT(tens) || start[0] == '0')
		return false;
	long double digits = high * 1000000000 + low;
	long double scaled = power < 0 ? digits / tens[-power] : digits * tens[power];
	double nearest = (double)scaled;
	*value = is_negative ? -nearest : nearest;
	return fabsl(scaled - nearest) <= scaled * 0x1p-56L;
}

bh_term bh_build_float(struct bh_builder *builder, struct bh_text_cursor text)
{
	double value = 0;
	if (!read_usual_float(text, &value)) {
		char digits[64] = {0};
		memcpy(digits, text.at, bh_min(bh_left(text), sizeof(digits) - 1));
		value = strtod(digits, NULL);
	}
	return bh_boxed_at(builder, add_raw(builder, BH_FLOAT, 1,
					    (struct bh_bytes){(char *)&value, sizeof(value)}));
}

bh_term bh_build_digits(struct bh_builder *builder, bool is_negative, struct bh_bytes lowest_first)
{
	uint64_t value = bh_load(lowest_first.at, 0, bh_min(lowest_first.size, BH_WORD));
	if (lowest_first.size <= BH_WORD && value < (uint64_t)1 << 59)
		return bh_make_small(is_negative ? -(int64_t)value : (int64_t)value);
	size_t at = add_raw(builder, BH_BIG, 1, lowest_first);
	builder->words.at[at] |= (uint64_t)is_negative << 2;
	return bh_boxed_at(builder, at);
}

bh_term bh_build_integer(struct bh_builder *builder, struct bh_text_cursor text, int radix)
{
	mp_int number;
	bool is_negative = bh_eat(&text, "-");
	if (bh_left(text) > LONGEST_INTEGER)
		return bh_build_unreadable(builder);
	if (mp_init(&number) != MP_OKAY)
		bh_out_of_memory(0);
	BH_AUTO_FREE char *digits = bh_copy_of(text);
	BH_AUTO_FREE char *bytes = bh_alloc(bh_left(text) + 1, 1);
	size_t size = 0;
	mp_err result = mp_read_radix(&number, digits, radix);
	if (result == MP_OKAY)
		result = mp_pack(bytes, bh_left(text) + 1, &size, MP_LSB_FIRST, 1, MP_NATIVE_ENDIAN,
				 0, &number);
	mp_clear(&number);
	if (result == MP_MEM)
		bh_out_of_memory(0);
	return result == MP_OKAY
		       ? bh_build_digits(builder, is_negative, (struct bh_bytes){bytes, size})
		       : bh_build_unreadable(builder);
}

bh_term bh_build_bytes(struct bh_builder *builder, struct bh_bytes bytes)
{
	size_t at = add_raw(builder, BH_HEAP_BINARY, 2, bytes);
	builder->words.at[at + 1] = bytes.size;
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

bh_term bh_build_fun(struct bh_builder *builder, const struct bh_fun *fun)
{
	struct bh_dump *dump = builder->dump;
	uint64_t key = bh_mix(bh_mix(bh_mix(fun->module, fun->name << 1 | fun->is_external),
				     (uint64_t)fun->index << 32 | fun->old_unique),
			      fun->env_count << 8 | fun->arity);
	size_t head = fun->is_external && (dump->node.release <= 24 || dump->node.release >= 27)
			      ? 2
			      : dump->node.encoding.fun_env;
	size_t at =
		bh_add_box(builder, fun->is_external ? BH_EXPORT : BH_FUN, head + fun->env_count);
	builder->words.at[at] |= fun->env_count << dump->node.encoding.env_shift;
	builder->words.at[at + 1] =
		(uintptr_t)bh_intern_fun(&dump->symbols, &builder->cache, key, fun);
	for (size_t i = 0; i < fun->env_count; i++)
		builder->words.at[at + head + i] = bh_build_unreadable(builder);
	return bh_boxed_at(builder, at);
}

// After the header come 32-bit halves: the node's index if it is remote, the creation if so, and
// the count with the numbers.
bh_term bh_build_identity(struct bh_builder *builder, enum bh_kind kind,
			  const struct bh_identity *identity)
{
	if (identity->is_local && kind == BH_PID)
		return bh_dumped_pid(identity->numbers[0], identity->numbers[1]);
	if (identity->is_local && kind == BH_PORT)
		return bh_dumped_port((uint64_t)identity->numbers[1] << 32 | identity->numbers[0]);
	uint32_t halves[8] = {(uint32_t)bh_atom_index(identity->node), identity->creation,
			      identity->count};
	memcpy(halves + 3, identity->numbers, sizeof(identity->numbers));
	size_t skipped = identity->is_local ? 2 : 0;
	size_t size = (3 - skipped + identity->count) * sizeof(*halves);
	kind = kind == BH_REF && !identity->is_local ? BH_REMOTE_REF : kind;
	return bh_boxed_at(builder, add_raw(builder, kind, 1,
					    (struct bh_bytes){(char *)(halves + skipped), size}));
}

bh_term bh_build_printed_identity(struct bh_builder *builder, enum bh_kind kind,
				  struct bh_text_cursor *text)
{
	uint64_t numbers[5] = {0};
	unsigned count = 0;
	uint64_t node = bh_eat(text, "<") ? bh_take_digits(text) : 0;
	while (count < BH_COUNT(numbers) && bh_eat(text, "."))
		numbers[count++] = bh_take_digits(text);
	if (!count || !bh_eat(text, ">"))
		return BH_NONE;
	struct bh_identity identity = {bh_make_atom((uint32_t)node), 0, !node,
				       kind == BH_REF ? count : 2};
	for (unsigned i = 0; i < count; i++)
		identity.numbers[i] = (uint32_t)numbers[kind == BH_REF ? count - 1 - i : i];
	if (kind == BH_PORT)
		identity.numbers[1] = (uint32_t)(numbers[0] >> 32);
	return bh_build_identity(builder, kind, &identity);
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
