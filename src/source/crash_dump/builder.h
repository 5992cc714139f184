// Builds the terms that a dump describes, each with as many words as it had in the VM.
#pragma once

#include "erts/dumped.h"
#include "source/crash_dump/dump.h"
#include "term/builder.h"

#define BH_BUILT_HEAP ((bh_addr)1 << 40)
#define BH_BUILT_LITERALS ((bh_addr)1 << 50)
#define BH_WRITTEN_BINARIES ((bh_addr)1 << 60) // plus the offset of the data in the text
#define BH_ABSENT_BINARIES ((bh_addr)1 << 61)
#define BH_LONGEST_HEAP_BINARY 64
#define BH_MOST_BUILT_WORDS ((uint64_t)1 << 31)

// What the words of some boxes hold.
enum {
	BH_HANDLE_BINARY = 1,
	BH_HANDLE_SIZE,
	BH_HANDLE_OFFSET, // up to OTP 26
	BH_SLICE_OFFSET = 1,
	BH_SLICE_SIZE,
	BH_SLICE_WHOLE = 4,
};

// One thread's workplace. Its process lasts until the next one is begun.
struct bh_dump_builder {
	struct bh_dump *dump;
	struct bh_process process;
	struct bh_builder terms;
	size_t most_words; // past these, no further line is taken
	bh_words slots;    // of the frames
	bh_words handles;  // one for each of the process's binaries, or BH_NONE
	bh_text bytes;     // just decoded
	struct bh_tally tally;
	bool has_hole;    // lines of its heap are missing or damaged
	bool lacks_terms; // a closure's variables, or something unreadable

	BH_VEC(struct bh_built { // where each was in the VM
		bh_addr address;
		bh_term term;
	}) objects;
	// Words that still hold an address in the VM: a stack of those whose object may come next,
	// and the others.
	bh_ids links, late_links;
	bh_ids roots;        // the objects that no link expected
	size_t next_root;    // the first that nothing has asked for
	bh_ids table;        // by address: 1 + the index of an object
	bool is_table_whole; // it has more than the roots
	struct bh_binary_guess guess;
	bh_addr lowest_binary; // of the process's
	struct bh_symbol_cache cache;
};

struct bh_dump_builder *bh_dump_builder_create(struct bh_dump *dump);
void bh_dump_builder_destroy(struct bh_dump_builder *builder);
void bh_dump_builder_begin(struct bh_dump_builder *builder);
void bh_dump_index_held(
	struct bh_dump_builder *builder); // the binaries that were added to its list
void bh_dump_builder_finish(struct bh_dump_builder *builder); // gives the process its words

static inline bool bh_has_room(const struct bh_dump_builder *builder, size_t words, size_t objects)
{
	return builder->terms.words.count + words <= builder->most_words &&
	       builder->objects.count + objects <= BH_MOST_BUILT_WORDS;
}

bh_term bh_build_unreadable(struct bh_dump_builder *builder);
bh_term bh_build_printed_float(struct bh_dump_builder *builder, struct bh_text_cursor text);
bh_term bh_build_integer(struct bh_dump_builder *builder, struct bh_text_cursor text, int radix);
bh_term bh_build_fun(struct bh_dump_builder *builder, const struct bh_fun *fun);
// `kind` is BH_PID, BH_PORT or BH_REF.
bh_term bh_build_identity(struct bh_dump_builder *builder, enum bh_kind kind,
			  const struct bh_identity *identity);
// From "<node.number.serial>" or "<node.number>".
bh_term bh_build_printed_identity(struct bh_dump_builder *builder, enum bh_kind kind,
				  struct bh_text_cursor *text);
