#include "beam/opcodes.h"

#include "base/alloc.h"

static const struct {
	const char *roles;
	bool is_last; // the next instruction does not follow it
} opcodes[] = {
	[1] = {"-"},          // label
	[2] = {"---", true},  // func_info
	[3] = {"", true},     // int_code_end
	[4] = {"--"},         // call
	[5] = {"---", true},  // call_last
	[6] = {"--", true},   // call_only
	[7] = {"--"},         // call_ext
	[8] = {"---", true},  // call_ext_last
	[9] = {"-w"},         // bif0
	[10] = {"j--w"},      // bif1
	[11] = {"j---w"},     // bif2
	[12] = {"--"},        // allocate
	[13] = {"---"},       // allocate_heap
	[14] = {"--"},        // allocate_zero
	[15] = {"---"},       // allocate_heap_zero
	[16] = {"--"},        // test_heap
	[17] = {"w"},         // init
	[18] = {"-"},         // deallocate
	[19] = {"", true},    // return
	[20] = {""},          // send
	[21] = {""},          // remove_message
	[22] = {""},          // timeout
	[23] = {"jw"},        // loop_rec
	[24] = {"j", true},   // loop_rec_end
	[25] = {"j", true},   // wait
	[26] = {"j-"},        // wait_timeout
	[39] = {"j--"},       // is_lt
	[40] = {"j--"},       // is_ge
	[41] = {"j--"},       // is_eq
	[42] = {"j--"},       // is_ne
	[43] = {"j--"},       // is_eq_exact
	[44] = {"j--"},       // is_ne_exact
	[45] = {"j-"},        // is_integer
	[46] = {"j-"},        // is_float
	[47] = {"j-"},        // is_number
	[48] = {"j-"},        // is_atom
	[49] = {"j-"},        // is_pid
	[50] = {"j-"},        // is_reference
	[51] = {"j-"},        // is_port
	[52] = {"j-"},        // is_nil
	[53] = {"j-"},        // is_binary
	[55] = {"j-"},        // is_list
	[56] = {"j-"},        // is_nonempty_list
	[57] = {"j-"},        // is_tuple
	[58] = {"j--"},       // test_arity
	[59] = {"-jj", true}, // select_val
	[60] = {"-jj", true}, // select_tuple_arity
	[61] = {"j", true},   // jump
	[62] = {"w-"},        // catch
	[63] = {"w"},         // catch_end
	[64] = {"-w"},        // move
	[65] = {"-ww"},       // get_list
	[66] = {"--w"},       // get_tuple_element
	[67] = {"---"},       // set_tuple_element
	[69] = {"--w"},       // put_list
	[70] = {"-w"},        // put_tuple
	[71] = {"-"},         // put
	[72] = {"-", true},   // badmatch
	[73] = {"", true},    // if_end
	[74] = {"-", true},   // case_end
	[75] = {"-"},         // call_fun
	[77] = {"j-"},        // is_function
	[78] = {"--", true},  // call_ext_only
	[89] = {"j----"},     // bs_put_integer
	[90] = {"j----"},     // bs_put_binary
	[91] = {"j----"},     // bs_put_float
	[92] = {"--"},        // bs_put_string
	[94] = {""},          // fclearerror
	[95] = {"j"},         // fcheckerror
	[96] = {"-w"},        // fmove
	[97] = {"--"},        // fconv
	[98] = {"j---"},      // fadd
	[99] = {"j---"},      // fsub
	[100] = {"j---"},     // fmul
	[101] = {"j---"},     // fdiv
	[102] = {"j--"},      // fnegate
	[103] = {"-"},        // make_fun2
	[104] = {"w-"},       // try
	[105] = {"w"},        // try_end
	[106] = {"w"},        // try_case
	[107] = {"-", true},  // try_case_end
	[108] = {"--", true}, // raise
	[109] = {"j----w"},   // bs_init2
	[111] = {"j---w"},    // bs_add
	[112] = {"-"},        // apply
	[113] = {"--", true}, // apply_last
	[114] = {"j-"},       // is_boolean
	[115] = {"j--"},      // is_function2
	[116] = {"j---w"},    // bs_start_match2
	[117] = {"j-----w"},  // bs_get_integer2
	[118] = {"j-----w"},  // bs_get_float2
	[119] = {"j-----w"},  // bs_get_binary2
	[120] = {"j----"},    // bs_skip_bits2
	[121] = {"j--"},      // bs_test_tail2
	[122] = {"--"},       // bs_save2
	[123] = {"--"},       // bs_restore2
	[124] = {"j---w"},    // gc_bif1
	[125] = {"j----w"},   // gc_bif2
	[129] = {"j-"},       // is_bitstr
	[130] = {"w"},        // bs_context_to_binary
	[131] = {"j--"},      // bs_test_unit
	[132] = {"j---"},     // bs_match_string
	[133] = {""},         // bs_init_writable
	[134] = {"j------w"}, // bs_append
	[135] = {"j----w"},   // bs_private_append
	[136] = {"--"},       // trim
	[137] = {"j----w"},   // bs_init_bits
	[138] = {"j---w"},    // bs_get_utf8
	[139] = {"j---"},     // bs_skip_utf8
	[140] = {"j---w"},    // bs_get_utf16
	[141] = {"j---"},     // bs_skip_utf16
	[142] = {"j---w"},    // bs_get_utf32
	[143] = {"j---"},     // bs_skip_utf32
	[144] = {"j-w"},      // bs_utf8_size
	[145] = {"j--"},      // bs_put_utf8
	[146] = {"j-w"},      // bs_utf16_size
	[147] = {"j--"},      // bs_put_utf16
	[148] = {"j--"},      // bs_put_utf32
	[149] = {""},         // on_load
	[150] = {"-"},        // recv_mark
	[151] = {"-"},        // recv_set
	[152] = {"j-----w"},  // gc_bif3
	[153] = {"-"},        // line
	[154] = {"j-w--"},    // put_map_assoc
	[155] = {"j-w--"},    // put_map_exact
	[156] = {"j-"},       // is_map
	[157] = {"j--"},      // has_map_fields
	[158] = {"j--"},      // get_map_elements
	[159] = {"j---"},     // is_tagged_tuple
	[160] = {""},         // build_stacktrace
	[161] = {""},         // raw_raise
	[162] = {"-w"},       // get_hd
	[163] = {"-w"},       // get_tl
	[164] = {"w-"},       // put_tuple2
	[165] = {"-w-"},      // bs_get_tail
	[166] = {"j--w"},     // bs_start_match3
	[167] = {"-w-"},      // bs_get_position
	[168] = {"--"},       // bs_set_position
	[169] = {"ww"},       // swap
	[170] = {"j--w"},     // bs_start_match4
	[171] = {"-w-"},      // make_fun3
	[172] = {"w"},        // init_yregs
	[173] = {"--"},       // recv_marker_bind
	[174] = {"-"},        // recv_marker_clear
	[175] = {"w"},        // recv_marker_reserve
	[176] = {"-"},        // recv_marker_use
	[177] = {"j---w-"},   // bs_create_bin
	[178] = {"---"},      // call_fun2
	[179] = {""},         // nif_start
	[180] = {"-", true},  // badrecord
	[181] = {"---w-"},    // update_record
	[182] = {"j-w"},      // bs_match
	[183] = {"--"},       // executable_line
	[184] = {"----"},     // debug_line
	[185] = {"j----w"},   // bif3
	[186] = {"j-"},       // is_any_native_record
	[187] = {"j---"},     // is_native_record
	[188] = {"j-w"},      // get_record_elements
	[189] = {"j--w--"},   // put_record
	[190] = {"j--"},      // is_record_accessible
	[191] = {"j---w"},    // get_record_field
};

const char *bh_operand_roles(unsigned opcode)
{
	return opcode < BH_COUNT(opcodes) ? opcodes[opcode].roles : NULL;
}

bool bh_falls_through(unsigned opcode)
{
	return opcode < BH_COUNT(opcodes) && !opcodes[opcode].is_last;
}
