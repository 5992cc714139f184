// The generic instructions that the compilers of OTP 21 to 29 emit.
#pragma once

#include <stdbool.h>

// Those that are more than a branch or a write to a register.
enum bh_opcode {
	BH_OP_LABEL = 1,
	BH_OP_FUNC_INFO = 2,
	BH_OP_END = 3,
	BH_OP_CALL = 4,
	BH_OP_CALL_LAST = 5,
	BH_OP_CALL_ONLY = 6,
	BH_OP_CALL_EXT = 7,
	BH_OP_CALL_EXT_LAST = 8,
	BH_OP_BIF0 = 9,
	BH_OP_BIF1 = 10,
	BH_OP_BIF2 = 11,
	BH_OP_ALLOCATE = 12,
	BH_OP_ALLOCATE_HEAP = 13,
	BH_OP_ALLOCATE_ZERO = 14,
	BH_OP_ALLOCATE_HEAP_ZERO = 15,
	BH_OP_INIT = 17,
	BH_OP_DEALLOCATE = 18,
	BH_OP_SEND = 20,
	BH_OP_LOOP_REC = 23,
	BH_OP_CATCH = 62,
	BH_OP_CATCH_END = 63,
	BH_OP_MOVE = 64,
	BH_OP_GET_LIST = 65,
	BH_OP_GET_TUPLE_ELEMENT = 66,
	BH_OP_SET_TUPLE_ELEMENT = 67,
	BH_OP_PUT_LIST = 69,
	BH_OP_CALL_FUN = 75,
	BH_OP_MAKE_FUN2 = 103,
	BH_OP_TRY = 104,
	BH_OP_TRY_END = 105,
	BH_OP_TRY_CASE = 106,
	BH_OP_BS_INIT2 = 109,
	BH_OP_APPLY = 112,
	BH_OP_GC_BIF1 = 124,
	BH_OP_GC_BIF2 = 125,
	BH_OP_BS_INIT_WRITABLE = 133,
	BH_OP_BS_APPEND = 134,
	BH_OP_TRIM = 136,
	BH_OP_BS_INIT_BITS = 137,
	BH_OP_GC_BIF3 = 152,
	BH_OP_LINE = 153,
	BH_OP_PUT_MAP_ASSOC = 154,
	BH_OP_PUT_MAP_EXACT = 155,
	BH_OP_GET_MAP_ELEMENTS = 158,
	BH_OP_BUILD_STACKTRACE = 160,
	BH_OP_RAW_RAISE = 161,
	BH_OP_GET_HD = 162,
	BH_OP_GET_TL = 163,
	BH_OP_PUT_TUPLE2 = 164,
	BH_OP_SWAP = 169,
	BH_OP_MAKE_FUN3 = 171,
	BH_OP_INIT_YREGS = 172,
	BH_OP_BS_CREATE_BIN = 177,
	BH_OP_CALL_FUN2 = 178,
	BH_OP_UPDATE_RECORD = 181,
	BH_OP_BIF3 = 185,
};

#define BH_MOST_OPERANDS 8

// A letter for each operand, or NULL for an opcode that is not known:
//   w  the register is written, or every register in the list
//   j  control may go to the label, or to any label in the list
//   -  anything else
const char *bh_operand_roles(unsigned opcode);
bool bh_falls_through(unsigned opcode);
