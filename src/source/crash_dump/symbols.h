// The atoms, places in code and funs that a dump names, each kept once. Any thread may add to them.
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/text_cursor.h"
#include "model/node.h"

#include <pthread.h>

#define BH_LONGEST_ATOM 1020 // bytes
#define BH_ATOM_PAGES 65536

struct bh_symbols {
	pthread_mutex_t lock;
	struct bh_map known; // by the hash of the text
	struct bh_arena arena;
	struct bh_bytes **pages; // of atoms, by index; they never move
	uint64_t next_index;
};

// Spares one thread the lock. A zeroed one is empty.
struct bh_symbol_cache {
	struct bh_map_entry entries[2048];
};

void bh_symbols_init(struct bh_symbols *symbols);
void bh_symbols_deinit(struct bh_symbols *symbols);

// `cache` may be NULL.
bh_term bh_intern_atom(struct bh_symbols *symbols, struct bh_symbol_cache *cache,
		       struct bh_bytes text);
// Gives an atom the index that it had in the VM. Call it before that atom is interned.
void bh_place_atom(struct bh_symbols *symbols, uint64_t index, struct bh_bytes text);
struct bh_bytes bh_symbol_text(const struct bh_symbols *symbols, bh_term atom);
const struct bh_fun *bh_intern_fun(struct bh_symbols *symbols, struct bh_symbol_cache *cache,
				   uint64_t key, const struct bh_fun *fun);

// These take what the VM printed: an atom, quoted or bare, and "module:function/arity".
void bh_take_printed_name(struct bh_text_cursor *cursor, bh_text *name);
bh_term bh_take_printed_atom(struct bh_symbols *symbols, struct bh_symbol_cache *cache,
			     struct bh_text_cursor *cursor);
const struct bh_site *bh_intern_site(struct bh_symbols *symbols, struct bh_symbol_cache *cache,
				     struct bh_text_cursor text); // NULL if it is none
// From "0x... (module:function/arity + offset)".
const struct bh_site *bh_intern_location(struct bh_symbols *symbols, struct bh_symbol_cache *cache,
					 struct bh_text_cursor line);
const struct bh_site *bh_keep_site(struct bh_symbols *symbols, struct bh_symbol_cache *cache,
				   const struct bh_site *site);
