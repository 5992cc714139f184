#include "beam/builders.h"

#include "beam/bytecode.h"
#include "term/etf.h"

#include <zlib.h>

struct shape {
	struct bh_bytes name; // NULL if it is not one that can be named
	uint64_t tuple_size;
};

struct scan {
	json_t *index;
	struct bh_bytecode code;
	char *inflated;
	BH_VEC(struct shape) literals;
};

static char *key_of(struct shape shape)
{
	return bh_format("%.*s/%u", (int)shape.name.size, shape.name.at,
			 (unsigned)shape.tuple_size);
}

static struct bh_bytes take_name(struct bh_bytes *input)
{
	struct bh_etf_token token;
	return bh_etf_next(input, &token) && bh_etf_is_atom(token.tag) ? token.text
								       : (struct bh_bytes){0};
}

static struct shape shape_of_literal(struct bh_bytes input)
{
	struct bh_etf_token token;
	if (!bh_etf_next(&input, &token))
		return (struct shape){0};
	if (token.tag == BH_ETF_SMALL_TUPLE && token.length)
		return (struct shape){take_name(&input), token.length};
	for (uint64_t i = 0; token.tag == BH_ETF_MAP && i < token.length; i++) {
		struct bh_bytes value = input;
		if (bh_take_atom(&value, "__struct__"))
			return (struct shape){take_name(&value), 0};
		if (!bh_etf_skip(&input, 2))
			break;
	}
	return (struct shape){0};
}

// The size once inflated, or 0 if it is not deflated; then a count, and each term after its size.
static void read_literals(struct scan *scan, struct bh_bytes chunk)
{
	if (chunk.size < 8)
		return;
	uLongf size = bh_min(bh_etf_number(chunk.at, 4), BH_LARGEST_BEAM);
	struct bh_bytes table = {chunk.at + 4, chunk.size - 4};
	if (size) {
		scan->inflated = bh_alloc(size, 1);
		if (uncompress((Bytef *)scan->inflated, &size, (const Bytef *)table.at,
			       table.size) != Z_OK)
			return;
		table = (struct bh_bytes){scan->inflated, size};
	}
	for (size_t at = 4; at + 4 < table.size;) {
		uint64_t length = bh_etf_number(table.at + at, 4);
		if (!length || length > table.size - at - 4)
			break;
		BH_PUSH(scan->literals,
			shape_of_literal((struct bh_bytes){table.at + at + 5, length - 1}));
		at += 4 + length;
	}
}

static struct bh_bytes atom_of(const struct scan *scan, struct bh_operand operand)
{
	return operand.kind == BH_OPERAND_ATOM && operand.number
		       ? bh_bytecode_atom(&scan->code, operand.number)
		       : (struct bh_bytes){0};
}

static struct shape literal_of(const struct scan *scan, struct bh_operand operand)
{
	return operand.kind == BH_OPERAND_LITERAL && operand.number < scan->literals.count
		       ? scan->literals.at[operand.number]
		       : (struct shape){0};
}

// A struct is built by filling in a literal. A constant record counts too, since it is what later
// updates start from; `__struct__/0` has every constant struct, so those do not.
static struct shape shape_built_by(const struct scan *scan,
				   const struct bh_instruction *instruction)
{
	const struct bh_operand *list = instruction->list.at;
	size_t count = instruction->list.count;
	struct shape shape = {0};
	switch (instruction->opcode) {
	case BH_OP_PUT_TUPLE2:
		return count ? (struct shape){atom_of(scan, list[0]), count} : shape;
	case BH_OP_MOVE:
		shape = literal_of(scan, instruction->operands[0]);
		return shape.tuple_size ? shape : (struct shape){0};
	case BH_OP_UPDATE_RECORD:
		return literal_of(scan, instruction->operands[2]);
	case BH_OP_PUT_MAP_ASSOC:
	case BH_OP_PUT_MAP_EXACT:
		for (size_t i = 0; i + 1 < count; i += 2) {
			if (bh_bytes_are(atom_of(scan, list[i]), "__struct__"))
				return (struct shape){atom_of(scan, list[i + 1]), 0};
		}
		return literal_of(scan, instruction->operands[1]);
	default:
		return shape;
	}
}

static void add_builder(struct scan *scan, struct shape shape, const struct bh_function *function)
{
	BH_AUTO_FREE char *key = key_of(shape);
	if (!json_object_get(scan->index, key))
		json_object_set_new(scan->index, key, json_array());
	json_t *builders = json_object_get(scan->index, key);
	if (json_array_size(builders) > BH_MOST_BUILDERS)
		return;
	struct bh_bytes module = bh_bytecode_atom(&scan->code, 1);
	json_auto_t *builder = json_pack("[s%, s%, i]", module.at, module.size, function->name.at,
					 function->name.size, (int)function->arity);
	if (!json_equal(builder, json_array_get(builders, json_array_size(builders) - 1)))
		json_array_append(builders, builder);
}

void bh_add_builders(json_t *index, struct bh_bytes file)
{
	struct scan scan = {.index = index};
	struct bh_instruction instruction = {0};
	bh_bytecode_init(&scan.code, file);
	read_literals(&scan, bh_beam_chunk(file, "LitT"));
	BH_EACH(function, scan.code.functions) {
		for (struct bh_bytes input = function->code;
		     bh_next_instruction(&input, &instruction);) {
			struct shape shape = shape_built_by(&scan, &instruction);
			if (shape.name.at)
				add_builder(&scan, shape, function);
		}
	}
	free(instruction.list.at);
	free(scan.literals.at);
	free(scan.inflated);
	bh_bytecode_deinit(&scan.code);
}

const json_t *bh_builders_of(const json_t *index, struct bh_bytes name, uint64_t tuple_size)
{
	BH_AUTO_FREE char *key = key_of((struct shape){name, tuple_size});
	const json_t *builders = json_object_get(index, key);
	return json_array_size(builders) <= BH_MOST_BUILDERS ? builders : NULL;
}
