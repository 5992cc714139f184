// The VM's global variables, to be searched by shape.
#pragma once

#include "erts/vm.h"

#define BH_GLIMPSE_WORDS 32

// What a global points to.
struct bh_glimpse {
	bh_addr address;
	uint64_t words[BH_GLIMPSE_WORDS];
};

// One of ERTS's hash tables, which may be part of an index table.
struct bh_hash_table {
	bh_addr buckets;
	uint64_t bucket_count, entry_count;
	uint64_t index_size, index_limit; // if it is
	uint64_t hash_bytes, index_bytes; // as erlang:memory/0 counts them; the second has both
};
typedef BH_VEC(struct bh_hash_table) bh_hash_tables;

struct bh_globals {
	struct bh_memory *constants;
	bh_addr start;
	bh_words words;
	BH_VEC(struct bh_glimpse) glimpses; // by address
};

// May be called again, for a fresh copy.
void bh_globals_read(struct bh_globals *globals, struct bh_memory *memory, struct bh_span data,
		     const bh_mappings *mappings);
void bh_globals_deinit(struct bh_globals *globals);

bool bh_read_constant(const struct bh_globals *globals, bh_addr address, bh_text *string);
void bh_find_hash_tables(const struct bh_globals *globals, const char *name,
			 bh_hash_tables *tables);
void bh_find_block_types(const struct bh_globals *globals, bh_strings *types); // by number

static inline bool bh_may_be_address(uint64_t word)
{
	return word % BH_WORD == 0 && word >= 16 * BH_PAGE && !(word >> BH_ADDRESS_BITS);
}
