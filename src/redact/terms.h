// Writes terms without their data. No word of a heap is ever copied: each term that the roots reach
// is described by its kind, and one of a kind that is not known is written as unreadable.
#pragma once

#include "redact/binaries.h"
#include "redact/symbols.h"
#include "term/cursor.h"

// What a term is to its parent.
enum bh_role {
	BH_ROLE_ANY,
	BH_ROLE_ENTRY,      // of a hash map: a pair, or what holds pairs
	BH_ROLE_KEYS,       // of a flat map
	BH_ROLE_DEFINITION, // of a native record
	BH_ROLE_POSITIONS,  // the first element of that
	BH_ROLE_POSITION,
	BH_ROLE_BAG_KEY,
};

// Has a literal written elsewhere. Returns its position, or 0 if it is unreadable.
typedef uint64_t bh_literal_placer(void *literals, bh_term term, enum bh_role role);

struct bh_term_writer {
	struct bh_notes notes;
	bh_literal_placer *place_literal; // not needed by the writer of the literals themselves
	void *literals;
	bool is_from_text; // the terms were built from a crash dump, so no word of them is raw
			   // memory
	struct bh_process *process;
	struct bh_marks *marks; // NULL in the writer of the literals themselves
	bh_text out;
	uint64_t position;   // in words, of the next term once they are built again
	uint64_t words_left; // bounds the walk of a damaged heap

	struct bh_written {
		uint64_t end; // 1 + its position, or 0
		uint64_t hash;
	} * shared;           // by rank
	struct bh_map placed; // literals, to their positions
	struct bh_binary_hashes binary_hashes;
	bh_term named_keys; // those of the last flat map that kept its order
	bh_words letters;   // where in `out` their classes go
	// In a damaged heap, what looks like a pid, a port or a reference may be any bytes.
	bool doubts_ids;
	struct bh_cursor cursor;
};

void bh_term_writer_deinit(struct bh_term_writer *writer);
// Between these two, the roots of one process are written. Its literals are written elsewhere.
void bh_begin_terms(struct bh_term_writer *writer, struct bh_marks *marks);
void bh_end_terms(struct bh_term_writer *writer);

void bh_put_term(struct bh_term_writer *writer, bh_term root, enum bh_role role);
// The element at `key_position`, from 1, stays comparable with that of the table's other rows.
void bh_put_bag_row(struct bh_term_writer *writer, bh_term row, uint64_t key_position);
void bh_put_message_sender(struct bh_term_writer *writer, bh_term sender); // which is no root
// 0 unless this writer has written it, or been told where it is.
uint64_t bh_literal_position(const struct bh_term_writer *writer, bh_term literal);
