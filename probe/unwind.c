#include "unwind.h"

#include <string.h>

#define LONGEST_ENTRY 16384
#define REMEMBERED 8
#define INDEX_HEAD 0x3b031b01 // version 1, and the 32-bit relative encodings that linkers use
#define RELATIVE_32 0x1b

// DWARF's numbers.
enum {
	RBX = 3,
	RBP = 6,
	RSP = 7,
	R12 = 12,
	R13 = 13,
	RETURN_ADDRESS = 16
};

// How to leave a frame. The caller's stack pointer is `base` + `offset`.
struct rule {
	uint32_t offset : 24;
	uint32_t base : 7; // RSP or RBP; anything else cannot be followed
	uint32_t is_last : 1;
	int8_t rbx, rbp, r12, r13; // words from there to where they are saved; 0 if they are not
};
_Static_assert(sizeof(struct rule) == WORD, "a rule is cached as one word");

struct cursor {
	struct peeker *peeker;
	uint64_t at, end; // `end` becomes 0 if anything is unreadable
};

static uint64_t take(struct cursor *cursor, size_t size)
{
	uint64_t value = 0;
	if (cursor->at + size > cursor->end ||
	    !peek_bytes(cursor->peeker, cursor->at, size, &value))
		cursor->end = 0;
	cursor->at += size;
	return value;
}

static int64_t take_leb(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0;
	for (unsigned shift = 7; shift < 64; shift += 7) {
		uint64_t byte = take(cursor, 1);
		value |= (byte & 0x7f) << (shift - 7);
		if (byte < 0x80)
			return (int64_t)(is_signed && byte & 0x40 ? value | UINT64_MAX << shift
								  : value);
	}
	cursor->end = 0;
	return 0;
}

static void skip_block(struct cursor *cursor)
{
	uint64_t size = (uint64_t)take_leb(cursor, false);
	cursor->at += size;
	if (size > LONGEST_ENTRY)
		cursor->end = 0;
}

static struct cursor open_entry(struct peeker *peeker, uint64_t address)
{
	uint32_t length = (uint32_t)peek(peeker, address);
	return (struct cursor){peeker, address + 4,
			       length <= LONGEST_ENTRY ? address + 4 + length : 0};
}

// The index is a sorted list of pairs: a function, and the entry that describes it.
static uint64_t find_entry(struct peeker *peeker, uint64_t index, uint64_t pc)
{
	uint32_t head[3];
	uint64_t found = 0;
	if (!peek_bytes(peeker, index, sizeof(head), head) || head[0] != INDEX_HEAD)
		return 0;
	for (uint64_t low = 0, high = head[2]; low < high;) {
		uint64_t middle = low + (high - low) / 2;
		uint64_t pair = peek(peeker, index + sizeof(head) + middle * WORD);
		if (index + (uint64_t)(int32_t)pair <= pc) {
			found = index + (uint64_t)(int32_t)(pair >> 32);
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	return found;
}

// Leaves the cursor at the instructions that all of its functions begin with. Only what compilers
// for x86-64 write is accepted.
static bool read_common(struct cursor *cursor)
{
	if (take(cursor, 4) != 0 || take(cursor, 1) != 1 || take(cursor, 1) != 'z')
		return false;
	char letters[8] = {0};
	for (size_t i = 0; i < sizeof(letters) - 1 && (letters[i] = (char)take(cursor, 1)); i++)
		continue;
	if (take_leb(cursor, false) != 1 || take_leb(cursor, true) != -(int64_t)WORD ||
	    take(cursor, 1) != RETURN_ADDRESS)
		return false;
	skip_block(cursor);
	// The encoding of addresses comes last, unless this is a signal's frame.
	size_t length = strlen(letters);
	return length && letters[length - 1] == 'R' &&
	       (uint8_t)peek(cursor->peeker, cursor->at - 1) == RELATIVE_32;
}

struct machine {
	uint64_t location;
	struct rule rule, remembered[REMEMBERED];
	unsigned depth;
};

// 0 puts the register back as it was. A place that cannot be told spoils the rule.
static void save(struct rule *rule, int64_t number, int64_t words)
{
	int8_t *place = number == RBX   ? &rule->rbx
			: number == RBP ? &rule->rbp
			: number == R12 ? &rule->r12
			: number == R13 ? &rule->r13
					: NULL;
	if (place)
		*place = (int8_t)words;
	if (place ? words != *place : number == RETURN_ADDRESS && words && words != -1)
		rule->is_last = true;
}

static void run_register_instruction(struct cursor *cursor, struct rule *rule, uint64_t code)
{
	enum {
		ELSEWHERE = 1 << 20
	};
	int64_t number = take_leb(cursor, false);
	if (code == 0x05 || code == 0x11) { // offset_extended, and its signed form
		save(rule, number, -take_leb(cursor, code == 0x11));
	} else if (code == 0x06 || code == 0x08) { // restore_extended, same_value
		save(rule, number, 0);
	} else {
		if (code == 0x09) // register
			take_leb(cursor, false);
		else if (code != 0x07) // expression, val_expression; not undefined
			skip_block(cursor);
		save(rule, number, ELSEWHERE);
	}
}

static void run_instruction(struct cursor *cursor, struct machine *machine)
{
	struct rule *rule = &machine->rule;
	uint64_t code = take(cursor, 1);
	if (code >> 6 == 1) // advance_loc
		machine->location += code & 0x3f;
	else if (code >> 6) // offset, restore
		save(rule, code & 0x3f, code >> 6 == 2 ? -take_leb(cursor, false) : 0);
	else if (code >= 0x02 && code <= 0x04) // advance_loc1, 2 and 4
		machine->location += take(cursor, 1U << (code - 2));
	else if ((code >= 0x05 && code <= 0x09) || code == 0x10 || code == 0x11 || code == 0x16)
		run_register_instruction(cursor, rule, code);
	else if (code == 0x0a && machine->depth < REMEMBERED) // remember_state
		machine->remembered[machine->depth++] = *rule;
	else if (code == 0x0b && machine->depth) // restore_state
		*rule = machine->remembered[--machine->depth];
	else if (code == 0x0c || code == 0x0d) // def_cfa, def_cfa_register
		rule->base = (uint8_t)take_leb(cursor, false);
	else if (code == 0x0f) // def_cfa_expression
		rule->base = 0;
	else if (code == 0x2e) // GNU_args_size
		take_leb(cursor, false);
	else if (code && code != 0x0e)
		cursor->end = 0;
	if (code == 0x0c || code == 0x0e) { // def_cfa_offset
		int64_t offset = take_leb(cursor, false);
		rule->offset = (uint32_t)offset;
		rule->is_last |= rule->offset != offset;
	}
	if (code == 0x0f)
		skip_block(cursor);
}

static bool run(struct cursor *cursor, struct machine *machine, uint64_t pc)
{
	while (cursor->at < cursor->end && machine->location <= pc)
		run_instruction(cursor, machine);
	return cursor->end;
}

static struct rule derive_rule(struct peeker *peeker, uint64_t index, uint64_t pc)
{
	static const struct rule none = {.is_last = true};
	struct cursor own = open_entry(peeker, find_entry(peeker, index, pc));
	uint64_t link = own.at;
	struct cursor common = open_entry(peeker, link - take(&own, 4));
	struct machine machine = {.location = own.at};
	machine.location += (uint64_t)(int32_t)take(&own, 4);
	if (pc - machine.location >= take(&own, 4) || !read_common(&common))
		return none;
	skip_block(&own);
	return run(&common, &machine, pc) && run(&own, &machine, pc) ? machine.rule : none;
}

// An entry of the cache is the rule, and the address mixed with it, so a torn one does not match.
static bool find_rule(struct peeker *peeker, uint64_t pc, struct rule *rule)
{
	struct session *session = probe.session;
	_Atomic uint64_t *cached = session->rules[spread(pc, RULE_BITS)];
	uint64_t word = cached[0];
	memcpy(rule, &word, sizeof(word));
	if (word && (cached[1] ^ word) == pc)
		return true;
	for (size_t i = 0; i < MOST_LIBRARIES && session->libraries[i].code.size; i++) {
		if (!holds(session->libraries[i].code, pc))
			continue;
		*rule = derive_rule(peeker, session->libraries[i].frame_index, pc);
		memcpy(&word, rule, sizeof(word));
		cached[0] = word;
		cached[1] = word ^ pc;
		return true;
	}
	return false;
}

enum step unwind(struct peeker *peeker, struct registers *frame)
{
	struct rule rule;
	if (!find_rule(peeker, frame->pc - 1, &rule))
		return IN_NO_LIBRARY;
	uint64_t sp = (rule.base == RSP ? frame->sp : frame->rbp) + (uint64_t)rule.offset;
	if (rule.is_last || (rule.base != RSP && rule.base != RBP) || sp <= frame->sp)
		return STUCK;
	// In the order in which they lie, so that one read serves them all.
	if (rule.rbx)
		frame->rbx = peek(peeker, sp + (uint64_t)rule.rbx * WORD);
	if (rule.r12)
		frame->r12 = peek(peeker, sp + (uint64_t)rule.r12 * WORD);
	if (rule.r13)
		frame->r13 = peek(peeker, sp + (uint64_t)rule.r13 * WORD);
	if (rule.rbp)
		frame->rbp = peek(peeker, sp + (uint64_t)rule.rbp * WORD);
	frame->pc = peek(peeker, sp - WORD);
	frame->sp = sp;
	return frame->pc ? STEPPED : STUCK;
}
