// An erl_crash.dump, indexed. Summaries are parsed when it is opened, and terms when a process is
// asked for. docs/guides/dumps.md says what the format has and lacks.
#pragma once

#include "base/error.h"
#include "model/crash.h"
#include "source/crash_dump/symbols.h"

// The body of a section, as offsets in the text; `start` is 0 if there is none.
struct bh_section {
	uint64_t start, end;
};

enum bh_dumped_part {
	BH_DUMPED_SUMMARY,
	BH_DUMPED_MESSAGES,
	BH_DUMPED_DICTIONARY,
	BH_DUMPED_STACK,
	BH_DUMPED_HEAP,
	BH_DUMPED_PARTS
};

struct bh_dumped_process {
	struct bh_vitals vitals;
	struct bh_tally tally;
	struct bh_section parts[BH_DUMPED_PARTS];
	const struct bh_site *caller; // up to OTP 22, of a function that has no frame yet
	uint64_t used_words;          // of its heaps, garbage included
};

struct bh_dumped_binary {
	uint64_t start;  // of its data in the text
	bh_addr address; // in the VM
	uint64_t size_bytes;
	_Atomic uint32_t mentions; // in all heaps
	bool is_whole;
};

// Any other section that we read. Its header is the line before the body.
struct bh_named_section {
	enum bh_section_kind {
		BH_SECTION_UNKNOWN = BH_DUMPED_PARTS,
		BH_SECTION_IGNORED,
		BH_SECTION_HEAD,
		BH_SECTION_SCHEDULER,
		BH_SECTION_MEMORY,
		BH_SECTION_ATOM_TABLE,
		BH_SECTION_AREAS,
		BH_SECTION_ALLOCATOR,
		BH_SECTION_PORT,
		BH_SECTION_TABLE,
		BH_SECTION_TIMER,
		BH_SECTION_OWN_NODE,
		BH_SECTION_OTHER_NODE,
		BH_SECTION_MODULE,
		BH_SECTION_TERMS,
		BH_SECTION_LITERALS,
		BH_SECTION_BINARY,
		BH_SECTION_ATOMS,
		BH_SECTION_ABORT,
		BH_SECTION_END,
	} kind;
	uint64_t name; // where what follows its tag begins
	struct bh_section body;
};

struct bh_dump {
	struct bh_node node;
	struct bh_memory memory; // the literals and the binaries
	struct bh_text_cursor text;
	bool is_mapped; // from a file, so that pages may be dropped
	unsigned jobs;
	struct bh_symbols symbols;
	bh_term unreadable; // the atom that stands for what is not there

	BH_VEC(struct bh_dumped_process) processes;
	BH_VEC(struct bh_dumped_binary) binaries;
	struct bh_map binary_index; // address in the VM to 1 + index
	BH_VEC(struct bh_named_section) sections;
	struct bh_section literals;
	uint64_t unknown_count; // of sections
	bool is_cut_off, has_hit_limit;
	_Atomic bool lacks_binaries; // that a heap refers to; known as the heaps are read
	bool has_stray_terms;        // of a process that it does not list
	bool has_hole;               // whole sections are missing before its end
	uint64_t cut_at;             // the start of the section that the end of the file cuts

	struct bh_crash crash;
	char erts[32];
	bool is_base64, is_elixir;
	_Atomic uint32_t creation; // of this node, once a reference has shown it

	bh_words literal_words;
	struct bh_map literal_index;      // address in the VM to term
	struct bh_span literal_addresses; // that those lie among
	_Atomic uint64_t skipped_count;   // of lines among terms that make no sense
};

// A dump has no reference counts. Until this has run, each binary seems to have other holders.
void bh_dump_count_mentions(struct bh_dump *dump);

bool bh_dump_has_section(const struct bh_dump *dump, enum bh_section_kind kind);
const char *bh_dump_lacking(const struct bh_dump *dump); // if it is cut off, in words

void bh_dump_release(const struct bh_dump *dump, struct bh_section range); // its pages

static inline struct bh_text_cursor bh_dump_text(const struct bh_dump *dump,
						 struct bh_section section)
{
	return (struct bh_text_cursor){dump->text.at + section.start, dump->text.at + section.end};
}

static inline struct bh_text_cursor bh_section_name(const struct bh_dump *dump,
						    const struct bh_named_section *section)
{
	struct bh_text_cursor rest = {dump->text.at + section->name, dump->text.end};
	return bh_take_line(&rest);
}

// BH_NONE if no literal was at that address in the VM.
static inline bh_term bh_dumped_literal(const struct bh_dump *dump, bh_addr address)
{
	return address - dump->literal_addresses.start < dump->literal_addresses.size
		       ? bh_map_get(&dump->literal_index, address)
		       : BH_NONE;
}

// The VM writes binaries in the reverse of the order in which the heaps first name them. So the one
// that is wanted is usually just before one that was found lately, which spares two cache misses.
struct bh_binary_guess {
	size_t numbers[2]; // of the next in a row, and of the one after the last exception
};

// NULL if it was not written.
static inline struct bh_dumped_binary *bh_dumped_binary(const struct bh_dump *dump, bh_addr address,
							struct bh_binary_guess *guess)
{
	for (size_t i = 0; i < BH_COUNT(guess->numbers); i++) {
		size_t number = guess->numbers[i];
		if (number && dump->binaries.at[number - 1].address == address) {
			guess->numbers[0] = number - 1;
			return &dump->binaries.at[number - 1];
		}
	}
	size_t number = bh_map_get(&dump->binary_index, address);
	guess->numbers[1] = bh_less(number, 1);
	return number ? &dump->binaries.at[number - 1] : NULL;
}

// A local pid holds its two numbers, and a port its one.
static inline bh_term bh_dumped_pid(uint64_t number, uint64_t serial)
{
	return (serial << 32 | (number & 0xfffffff) << 4) | BH_PID_TAG;
}

static inline bh_term bh_dumped_port(uint64_t number)
{
	return number << 4 | BH_PORT_TAG;
}

// From "<0.12.0>"; BH_NONE for anything else.
static inline bh_term bh_take_local_pid(struct bh_text_cursor *cursor)
{
	if (!bh_eat(cursor, "<0."))
		return BH_NONE;
	uint64_t number = bh_take_digits(cursor);
	uint64_t serial = bh_eat(cursor, ".") ? bh_take_digits(cursor) : 0;
	return bh_eat(cursor, ">") ? bh_dumped_pid(number, serial) : BH_NONE;
}
