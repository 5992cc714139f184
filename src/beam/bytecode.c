// An operand begins with a byte whose low three bits are its tag. The number follows in the top
// four bits; or in the top three and one more byte; or in as many bytes as the top three say.
#include "beam/bytecode.h"

#include "term/etf.h"

#include <stdio.h>

#define EXTENDED_TAG 7
#define IMPORT_WORDS 3
#define FUN_WORDS 6
#define LINE_HEADER_BYTES 20
#define MOST_ENTRIES ((size_t)1 << 20) // in a table or a list

enum extension {
	OLD_FLOAT,
	LIST,
	FLOAT_REGISTER,
	ALLOCATION,
	LITERAL,
	TYPED_REGISTER
};

static const char *take(struct bh_bytes *input, uint64_t size)
{
	const char *start = input->at;
	if (!start || size > input->size)
		return NULL;
	*input = (struct bh_bytes){start + size, input->size - size};
	return start;
}

static bool take_short(struct bh_bytes *input, unsigned first, uint32_t *number)
{
	const char *low = first & 8 ? take(input, 1) : "";
	if (low)
		*number = first & 8 ? (first >> 5 << 8) | (uint8_t)*low : first >> 4;
	return low;
}

static bool take_tagged(struct bh_bytes *input, unsigned *tag, uint32_t *number)
{
	const char *at = take(input, 1);
	if (!at)
		return false;
	unsigned first = (uint8_t)*at;
	*tag = first & 7;
	if ((first & 0x18) != 0x18)
		return take_short(input, first, number);
	uint32_t size = (first >> 5) + 2;
	if (size == 9) {
		at = take(input, 1);
		if (!at || (*at & 0x18) == 0x18 || !take_short(input, (uint8_t)*at, &size))
			return false;
		size += 9;
	}
	at = take(input, size);
	if (at)
		*number = size > 4 || *at & 0x80 ? UINT32_MAX : (uint32_t)bh_etf_number(at, size);
	return at;
}

// Of a list, this takes only the length.
static bool take_operand(struct bh_bytes *input, struct bh_operand *operand)
{
	unsigned tag = 0;
	uint32_t unused = 0;
	if (!take_tagged(input, &tag, &operand->number))
		return false;
	operand->kind = tag;
	if (tag != EXTENDED_TAG)
		return true;
	uint32_t extension = operand->number;
	operand->kind = extension == LIST                                ? BH_OPERAND_LIST
			: extension == LITERAL || extension == OLD_FLOAT ? BH_OPERAND_LITERAL
									 : BH_OPERAND_OTHER;
	if (extension == OLD_FLOAT)
		return take(input, sizeof(double));
	if (extension > TYPED_REGISTER || !take_tagged(input, &tag, &operand->number))
		return false;
	if (extension == TYPED_REGISTER) {
		operand->kind = tag;
		return take_tagged(input, &tag, &unused);
	}
	for (uint64_t i = 0; extension == ALLOCATION && i < 2 * (uint64_t)operand->number; i++) {
		if (!take_tagged(input, &tag, &unused))
			return false;
	}
	return true;
}

bool bh_next_instruction(struct bh_bytes *input, struct bh_instruction *instruction)
{
	const char *opcode = take(input, 1);
	const char *roles = opcode ? bh_operand_roles((uint8_t)*opcode) : NULL;
	if (!roles)
		return false;
	instruction->opcode = (uint8_t)*opcode;
	instruction->count = (unsigned)strlen(roles);
	instruction->list.count = 0;
	for (unsigned i = 0; i < instruction->count; i++) {
		struct bh_operand *operand = &instruction->operands[i];
		if (!take_operand(input, operand))
			return false;
		for (uint32_t n = 0; operand->kind == BH_OPERAND_LIST && n < operand->number; n++) {
			struct bh_operand element;
			if (n == MOST_ENTRIES || !take_operand(input, &element) ||
			    element.kind == BH_OPERAND_LIST)
				return false;
			BH_PUSH(instruction->list, element);
		}
	}
	return true;
}

// From OTP 28 the count is negative, and each length is written as an operand.
static void read_atoms(struct bh_bytecode *code, struct bh_bytes chunk)
{
	const char *count = take(&chunk, 4);
	BH_PUSH(code->atoms, bh_bytes_of(""));
	while (count && chunk.size && code->atoms.count < MOST_ENTRIES) {
		unsigned tag = 0;
		uint32_t size = (uint8_t)*chunk.at;
		if (*count & 0x80 ? !take_tagged(&chunk, &tag, &size) : !take(&chunk, 1))
			return;
		const char *text = take(&chunk, size);
		if (!text)
			return;
		BH_PUSH(code->atoms, (struct bh_bytes){text, size});
	}
}

// An entry with the tag of an atom changes the file, and is no line.
void bh_beam_lines(struct bh_bytes file, bh_ids *lines)
{
	struct bh_bytes chunk = bh_beam_chunk(file, "Line");
	const char *header = take(&chunk, LINE_HEADER_BYTES);
	uint64_t count = header ? bh_min(bh_etf_number(header + 12, 4), MOST_ENTRIES) : 0;
	BH_PUSH(*lines, 0);
	struct bh_operand entry;
	while (lines->count <= count && take_operand(&chunk, &entry)) {
		if (entry.kind == BH_OPERAND_INTEGER)
			BH_PUSH(*lines, entry.number);
	}
}

static bool read_functions(struct bh_bytecode *code, struct bh_bytes input)
{
	const char *header_size = take(&input, 4);
	if (!header_size || !take(&input, bh_etf_number(header_size, 4)))
		return false;
	struct bh_instruction instruction = {0};
	const struct bh_operand *operands = instruction.operands;
	uint32_t line = 0;
	bool is_at_entry = false;
	while (instruction.opcode != BH_OP_END && code->functions.count < MOST_ENTRIES) {
		const char *start = input.at;
		if (!bh_next_instruction(&input, &instruction)) {
			instruction.opcode = 0;
			break;
		}
		if (code->functions.count)
			BH_LAST(code->functions).code.size =
				(size_t)(start - BH_LAST(code->functions).code.at);
		if (instruction.opcode == BH_OP_LINE)
			line = bh_bytecode_line(code, operands[0].number);
		if (instruction.opcode == BH_OP_LABEL && is_at_entry)
			*bh_map_at(&code->entries, operands[0].number) = code->functions.count;
		is_at_entry = instruction.opcode == BH_OP_FUNC_INFO;
		if (is_at_entry)
			BH_PUSH(code->functions,
				(struct bh_function){
					.name = bh_bytecode_atom(code, operands[1].number),
					.code = {input.at, 0},
					.arity = operands[2].number,
					.line = line});
	}
	free(instruction.list.at);
	return instruction.opcode == BH_OP_END;
}

// The tables of imports and of funs are a count and then rows of 32-bit words.
static uint32_t table_word(struct bh_bytes table, uint64_t index)
{
	return 4 * (index + 2) <= table.size
		       ? (uint32_t)bh_etf_number(table.at + 4 * (index + 1), 4)
		       : 0;
}

void bh_bytecode_init(struct bh_bytecode *code, struct bh_bytes file)
{
	*code = (struct bh_bytecode){.imports = bh_beam_chunk(file, "ImpT"),
				     .funs = bh_beam_chunk(file, "FunT")};
	read_atoms(code, bh_beam_chunk(file, "AtU8"));
	bh_beam_lines(file, &code->lines);
	if (!read_functions(code, bh_beam_chunk(file, "Code")))
		code->functions.count = 0;
	for (uint32_t i = 0; i < code->funs.size / 4 / FUN_WORDS; i++) {
		struct bh_function *function = bh_bytecode_fun(code, i);
		uint32_t captured_count = table_word(code->funs, (uint64_t)i * FUN_WORDS + 4);
		if (function && captured_count <= function->arity) {
			function->is_fun = true;
			function->captured_count = captured_count;
		}
	}
}

void bh_bytecode_deinit(struct bh_bytecode *code)
{
	free(code->atoms.at);
	free(code->lines.at);
	free(code->functions.at);
	bh_map_deinit(&code->entries);
}

struct bh_bytes bh_bytecode_atom(const struct bh_bytecode *code, uint64_t index)
{
	return code->atoms.at[index < code->atoms.count ? index : 0];
}

uint32_t bh_bytecode_line(const struct bh_bytecode *code, uint32_t index)
{
	return index < code->lines.count ? code->lines.at[index] : 0;
}

struct bh_callee bh_bytecode_import(const struct bh_bytecode *code, uint32_t index)
{
	uint64_t row = (uint64_t)index * IMPORT_WORDS;
	return (struct bh_callee){
		.module = bh_bytecode_atom(code, table_word(code->imports, row)),
		.name = bh_bytecode_atom(code, table_word(code->imports, row + 1)),
		.arity = table_word(code->imports, row + 2)};
}

struct bh_function *bh_bytecode_entry(const struct bh_bytecode *code, uint64_t label)
{
	uint64_t index = bh_map_get(&code->entries, label) - 1;
	return index < code->functions.count ? &code->functions.at[index] : NULL;
}

struct bh_function *bh_bytecode_fun(const struct bh_bytecode *code, uint32_t index)
{
	return bh_bytecode_entry(code, table_word(code->funs, (uint64_t)index * FUN_WORDS + 2));
}

bool bh_is_part_of(const struct bh_function *function, const struct bh_function *outer)
{
	struct bh_bytes name = function->name;
	size_t end = outer->name.size + 1;
	if (!bh_is_lifted(function) || end >= name.size ||
	    memcmp(name.at + 1, outer->name.at, end - 1) != 0)
		return function == outer;
	char arity[16];
	snprintf(arity, sizeof(arity), "/%u-", outer->arity);
	return bh_bytes_begin((struct bh_bytes){name.at + end, name.size - end}, arity);
}
