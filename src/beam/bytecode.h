// The Code chunk of a .beam file, and the tables that its instructions refer to.
#pragma once

#include "base/map.h"
#include "beam/file.h"
#include "beam/opcodes.h"

// The first seven are numbered as the file tags them.
enum bh_operand_kind {
	BH_OPERAND_NUMBER, // a count or an index
	BH_OPERAND_INTEGER,
	BH_OPERAND_ATOM, // 0 is []
	BH_OPERAND_X,
	BH_OPERAND_Y,
	BH_OPERAND_LABEL,
	BH_OPERAND_OTHER,
	BH_OPERAND_LITERAL,
	BH_OPERAND_LIST, // the number is its length
};

struct bh_operand {
	enum bh_operand_kind kind;
	uint32_t number; // UINT32_MAX if it is negative or larger
};

// A zeroed one is ready to be read into, again and again.
struct bh_instruction {
	unsigned opcode, count;
	struct bh_operand operands[BH_MOST_OPERANDS];
	BH_VEC(struct bh_operand) list; // the elements of the operand that is a list
};

struct bh_function {
	struct bh_bytes name, code; // the code follows its func_info
	uint32_t arity, line;
	uint32_t captured_count; // its last arguments, if it is a fun
	bool is_fun;
};

struct bh_callee {
	struct bh_bytes module, name;
	uint32_t arity;
};

// It refers to the file's bytes.
struct bh_bytecode {
	BH_VEC(struct bh_bytes) atoms;
	bh_ids lines;
	struct bh_bytes imports, funs;
	BH_VEC(struct bh_function) functions;
	struct bh_map entries; // label to 1 + the index of its function
};

// Code that is malformed, or has an unknown instruction, gives no functions.
void bh_bytecode_init(struct bh_bytecode *code, struct bh_bytes file);
void bh_bytecode_deinit(struct bh_bytecode *code);
void bh_beam_lines(struct bh_bytes file, bh_ids *lines); // by the operand of `line`

// Consumes one instruction. False if it is cut off or unknown.
bool bh_next_instruction(struct bh_bytes *input, struct bh_instruction *instruction);

// For an index that is not in the table, these give an empty name, line 0 or NULL.
struct bh_bytes bh_bytecode_atom(const struct bh_bytecode *code, uint64_t index);
uint32_t bh_bytecode_line(const struct bh_bytecode *code, uint32_t index);
struct bh_callee bh_bytecode_import(const struct bh_bytecode *code, uint32_t index);
struct bh_function *bh_bytecode_entry(const struct bh_bytecode *code, uint64_t label);
struct bh_function *bh_bytecode_fun(const struct bh_bytecode *code, uint32_t index);

// The compiler makes functions such as '-walk/2-fun-0-' of the funs and comprehensions in walk/2.
static inline bool bh_is_lifted(const struct bh_function *function)
{
	return bh_bytes_begin(function->name, "-");
}

// Whether it is `outer`, or is lifted out of that.
bool bh_is_part_of(const struct bh_function *function, const struct bh_function *outer);
