#include "source/crash_dump/builder.h"

#include <math.h>
#include <tommath.h>

#define LONGEST_INTEGER 20000 // digits; converting them takes quadratic time
#define LONGEST_SHORT_INTEGER 38

struct bh_dump_builder *bh_dump_builder_create(struct bh_dump *dump)
{
	struct bh_dump_builder *builder = bh_alloc(1, sizeof(*builder));
	builder->dump = dump;
	builder->terms = (struct bh_builder){.encoding = &dump->node.encoding,
					     .base = BH_BUILT_HEAP,
					     .is_32_bit = dump->node.is_32_bit};
	bh_process_init(&builder->process, &dump->node);
	return builder;
}

void bh_dump_builder_destroy(struct bh_dump_builder *builder)
{
	if (!builder)
		return;
	bh_process_deinit(&builder->process);
	bh_builder_deinit(&builder->terms);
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

void bh_dump_builder_begin(struct bh_dump_builder *builder)
{
	bh_process_deinit(&builder->process);
	builder->terms.words.count = builder->terms.values.count = builder->slots.count = 0;
	builder->handles.count = builder->links.count = builder->objects.count =
		builder->table.count = 0;
	builder->roots.count = builder->next_root = builder->late_links.count = 0;
	builder->lacks_terms = builder->has_hole = false;
}

void bh_dump_index_held(struct bh_dump_builder *builder)
{
	struct bh_map *index = &builder->process.binary_index;
	const struct bh_binary *binaries = builder->process.binaries.at;
	size_t count = builder->process.binaries.count;
	bh_map_reserve(index, count);
	for (size_t i = index->count; i < count; i++) {
		if (i + BH_MAP_AHEAD < count)
			bh_map_prefetch(index, binaries[i + BH_MAP_AHEAD].address);
		*bh_map_at(index, binaries[i].address) = i + 1;
	}
}

void bh_dump_builder_finish(struct bh_dump_builder *builder)
{
	// The graph of a large heap needs the room.
	if (builder->objects.count > BH_MIB) {
		free(builder->objects.at);
		free(builder->table.at);
		memset(&builder->objects, 0, sizeof(builder->objects));
		builder->table = (bh_ids){0};
	}
	bh_dump_index_held(builder);
	bh_process_add_area(&builder->process, builder->terms.base, builder->terms.words.count,
			    builder->terms.words.at);
}

bh_term bh_build_unreadable(struct bh_dump_builder *builder)
{
	builder->lacks_terms = true;
	return builder->dump->unreadable;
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

bh_term bh_build_printed_float(struct bh_dump_builder *builder, struct bh_text_cursor text)
{
	double value = 0;
	if (!read_usual_float(text, &value)) {
		char digits[64] = {0};
		memcpy(digits, text.at, bh_min(bh_left(text), sizeof(digits) - 1));
		value = strtod(digits, NULL);
	}
	return bh_build_float(&builder->terms, value);
}

// Nearly all large integers fit in 128 bits. BH_NONE for another, or for other text.
static bh_term build_short_integer(struct bh_dump_builder *builder, struct bh_text_cursor text,
				   bool is_negative)
{
	__uint128_t value = 0;
	if (!bh_left(text) || bh_left(text) > LONGEST_SHORT_INTEGER)
		return BH_NONE;
	while (bh_at_digit(text))
		value = value * 10 + (unsigned)(*text.at++ - '0');
	size_t size = 0;
	for (__uint128_t rest = value; rest; rest >>= 8)
		size++;
	return bh_left(text) ? BH_NONE
			     : bh_build_digits(&builder->terms, is_negative,
					       (struct bh_bytes){(char *)&value, size});
}

bh_term bh_build_integer(struct bh_dump_builder *builder, struct bh_text_cursor text, int radix)
{
	mp_int number;
	bool is_negative = bh_eat(&text, "-");
	bh_term term = radix == 10 ? build_short_integer(builder, text, is_negative) : BH_NONE;
	if (term)
		return term;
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
	return result == MP_OKAY ? bh_build_digits(&builder->terms, is_negative,
						   (struct bh_bytes){bytes, size})
				 : bh_build_unreadable(builder);
}

bh_term bh_build_fun(struct bh_dump_builder *builder, const struct bh_fun *fun)
{
	struct bh_dump *dump = builder->dump;
	uint64_t key = bh_mix(bh_mix(bh_mix(fun->module, fun->name << 1 | fun->is_external),
				     (uint64_t)fun->index << 32 | fun->old_unique),
			      fun->env_count << 8 | fun->arity);
	size_t head = bh_dumped_fun_words(dump->node.release, fun->is_external);
	size_t at = bh_add_box(&builder->terms, fun->is_external ? BH_EXPORT : BH_FUN,
			       head + fun->env_count);
	builder->terms.words.at[at] |= fun->env_count << dump->node.encoding.env_shift;
	builder->terms.words.at[at + 1] =
		(uintptr_t)bh_intern_fun(&dump->symbols, &builder->cache, key, fun);
	for (size_t i = 0; i < fun->env_count; i++)
		builder->terms.words.at[at + head + i] = bh_build_unreadable(builder);
	return bh_boxed_at(&builder->terms, at);
}

// After the header come 32-bit halves: the node's index if it is remote, the creation if so, and
// the count with the numbers.
bh_term bh_build_identity(struct bh_dump_builder *builder, enum bh_kind kind,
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
	return bh_boxed_at(&builder->terms,
			   bh_add_raw(&builder->terms, kind, 1,
				      (struct bh_bytes){(char *)(halves + skipped), size}));
}

bh_term bh_build_printed_identity(struct bh_dump_builder *builder, enum bh_kind kind,
				  struct bh_text_cursor *text)
{
	uint64_t numbers[5] = {0};
	unsigned count = 0;
	uint64_t node = bh_eat(text, "<") ? bh_take_digits(text) : 0;
	while (count < BH_COUNT(numbers) && bh_eat(text, "."))
		numbers[count++] = bh_take_digits(text);
	if (!count || !bh_eat(text, ">"))
		return BH_NONE;
	struct bh_identity identity = {.node = bh_make_atom((uint32_t)node),
				       .creation = 0,
				       .is_local = !node,
				       .count = kind == BH_REF ? count : 2};
	for (unsigned i = 0; i < count; i++)
		identity.numbers[i] = (uint32_t)numbers[kind == BH_REF ? count - 1 - i : i];
	if (kind == BH_PORT)
		identity.numbers[1] = (uint32_t)(numbers[0] >> 32);
	return bh_build_identity(builder, kind, &identity);
}
