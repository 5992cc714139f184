// Finds all that a process refers to outside itself: atoms, code, funs, literals, other nodes. It
// finds them by decoding them, so a VM whose memory logs its reads ends up with what a snapshot of
// that one process must hold.
#pragma once

#include "erts/reader.h"
#include "term/cursor.h"

struct bh_closure {
	struct bh_vm *vm;
	const bh_mappings *mappings;
	struct bh_process literals;
	struct bh_cursor cursor; // in those
	bh_words modules;
	BH_VEC(struct bh_site) functions; // of the closures that have captured something
	struct bh_map function_index;
	uint64_t window[BH_MEASURE_WORDS + 1]; // the last words fed
};

void bh_closure_init(struct bh_closure *closure, struct bh_vm *vm, const bh_mappings *mappings);
void bh_closure_deinit(struct bh_closure *closure);

// Feeds the next part of the process's unit. The scan is conservative: it needs no memory for
// the process, and a word that only looks like a reference costs a few more bytes in the file.
void bh_closure_feed(struct bh_closure *closure, const void *words, size_t size);
void bh_closure_finish(struct bh_closure *closure, const struct bh_reader *reader);
