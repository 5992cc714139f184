// Reads a redacted snapshot back into the model. All of it is untrusted.
#pragma once

#include "source/redacted/fields.h"
#include "source/redacted/format.h"
#include "source/snapshot/snapshot.h"

// What the caller lends, for as long as the redacted snapshot lasts.
struct bh_redacted_file {
	const struct bh_snapshot *snapshot;
	struct bh_stream_cursor *cursors; // one for each job
	unsigned jobs;
	uint64_t max_memory_bytes;
};

struct bh_redacted {
	struct bh_node node;
	struct bh_redacted_file file;
	struct bh_lists lists;
	bool has_crash;

	// For each kind of record, its fields in the order of the file, and then the missing ones.
	BH_VEC(struct bh_redacted_column {
		const struct bh_stored_field *field; // NULL if it is not known
		bool is_missing;
	}) columns[BH_RECORD_KINDS];
	char *list_bytes; // the texts lie in them
	BH_VEC(struct bh_bytes) texts;
	struct bh_map atoms; // by index, to their entries

	struct bh_memory memory; // of the literals
	uint64_t *literals;
	uint32_t creation;
	uint64_t pid_bits[BH_ID_BITS], port_bits[BH_ID_BITS]; // what each is worth in the numbers
	struct bh_tally *tallies;                             // for each unit, if there is a crash
};

// Visits the process or the part of a store that is in the unit with this index.
struct bh_error *bh_redacted_visit(struct bh_redacted *redacted, uint64_t index, unsigned worker,
				   bh_visit *visit, void *context);
struct bh_stores *bh_redacted_stores(struct bh_redacted *redacted); // they last as long as it does

// Shared by the files of this folder.

#define BH_REDACTED_HEAP ((bh_addr)1 << 44)
#define BH_REDACTED_LITERALS ((bh_addr)1 << 52)

// The words of a binary. A view is the first bit, the count of bits, and the class with the flags
// above it.
enum {
	BH_REDACTED_HEAP_BITS = 1, // then the class, unless it is empty
	BH_REDACTED_BINARY = 1,    // of a handle
	BH_REDACTED_SLICE_VIEW = 1,
	BH_REDACTED_VIEW = 2, // of a handle or a match
};

struct bh_error *bh_redacted_malformed(const char *what);
// The caller frees `*bytes`, even on failure.
struct bh_error *bh_redacted_load(struct bh_redacted *redacted, const struct bh_unit_entry *unit,
				  unsigned worker, char **bytes, struct bh_tape *tape);
struct bh_owner bh_unit_owner(const struct bh_unit_entry *unit); // a process, unless it is a part
bool bh_redacted_has_owner(const struct bh_redacted *redacted, struct bh_owner owner);

struct bh_error *bh_redacted_read_lists(struct bh_redacted *redacted, const json_t *fields,
					const struct bh_unit_entry *unit);
void bh_redacted_read_record(struct bh_redacted *redacted, struct bh_tape *tape,
			     enum bh_record_kind kind, void *record);
const struct bh_site *bh_redacted_read_site(const struct bh_redacted *redacted,
					    struct bh_tape *tape);

struct bh_error *bh_redacted_init_node(struct bh_redacted *redacted, const json_t *description);

// A term whose children are being read.
struct bh_open_term {
	bh_term *first, *next, *end; // of a run of cells, the last two are in its last
	bool is_run, has_integers;
};

// Builds terms in zeroed words. A fault is left on the tape.
struct bh_term_reader {
	const struct bh_redacted *redacted;
	struct bh_tape tape;
	bh_addr base;
	uint64_t *words;
	uint64_t size_words, used_words;
	uint64_t serial; // tells apart the integers that are roots
	BH_VEC(struct bh_open_term) open;
};

bh_term bh_redacted_read_term(struct bh_term_reader *reader);
