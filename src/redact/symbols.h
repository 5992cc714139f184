// The atoms, texts, places in code and funs that a redacted snapshot refers to. None is stored
// unless something that was written names it.
#pragma once

#include "redact/key.h"
#include "source/redacted/fields.h"
#include "source/redacted/format.h"

#include <pthread.h>

enum bh_entry_kind {
	BH_ENTRY_ATOM,
	BH_ENTRY_TEXT,
	BH_ENTRY_SITE,
	BH_ENTRY_FUN,
	BH_ENTRY_KINDS
};

struct bh_symbol_table {
	struct bh_node *node;
	const struct bh_key *key;
	pthread_mutex_t lock;
	struct bh_map numbers[BH_ENTRY_KINDS];
	struct bh_lists lists;
	bh_text texts;
	uint64_t text_count;
};

// What one thread has looked up so far, which spares it the lock. Set `symbols` and zero the rest.
struct bh_notes {
	struct bh_symbol_table *symbols;
	struct bh_map numbers[BH_ENTRY_KINDS];
};

void bh_symbol_table_deinit(struct bh_symbol_table *symbols);
void bh_notes_deinit(struct bh_notes *notes);

// These return what is stored for their argument.
bh_term bh_note_name(struct bh_notes *notes, bh_term term); // BH_NONE for what is no name
uint64_t bh_note_site(struct bh_notes *notes, const struct bh_site *site);
uint64_t bh_note_fun(struct bh_notes *notes, struct bh_process *process,
		     const struct bh_object *object);

void bh_put_record(bh_text *out, struct bh_notes *notes, enum bh_record_kind kind,
		   const void *record);
// The unit of lists, once all else is written. `lists` has the node's; the symbol table adds its
// own.
void bh_put_lists(bh_text *out, struct bh_notes *notes, struct bh_lists *lists);
json_t *bh_fields_to_json(void);
