#include "erts/stores/globals.h"

#define LARGEST_DATA (64 * BH_MIB)
#define LONGEST_CONSTANT 64
#define MOST_TYPES 1024
#define HASH_BYTES 104
#define INDEX_BYTES 24 // besides its hash table

// A hash table from its name on, in words.
enum {
	NAME,
	SHIFT,
	OBJECTS = 3,
	BUCKETS,
	INDEX_SIZE,
	INDEX_LIMIT,
	TABLE_WORDS
};

void bh_globals_read(struct bh_globals *globals, struct bh_memory *memory, struct bh_span data,
		     const bh_mappings *mappings)
{
	globals->start = bh_round_up(data.start, BH_WORD);
	size_t count = bh_min(bh_less(bh_span_end(data), globals->start), LARGEST_DATA) / BH_WORD;
	globals->words.count = globals->glimpses.count = 0;
	BH_RESERVE(globals->words, count);
	if (!count || !bh_read(memory, globals->start, count * BH_WORD, globals->words.at))
		return;
	globals->words.count = count;

	bh_words targets = {0};
	BH_EACH(word, globals->words) {
		const struct bh_mapping *mapping =
			bh_may_be_address(*word) ? bh_mappings_find(mappings, *word) : NULL;
		if (mapping && !strcmp(mapping->permissions, "rw-p") && !mapping->inode &&
		    !bh_span_holds(data, *word, 1))
			BH_PUSH(targets, *word);
	}
	BH_SORT(targets, bh_compare_words);
	BH_EACH(target, targets) {
		struct bh_glimpse glimpse = {*target};
		if ((target == targets.at || target[-1] != *target) &&
		    bh_read(memory, *target, sizeof(glimpse.words), glimpse.words))
			BH_PUSH(globals->glimpses, glimpse);
	}
	free(targets.at);
}

void bh_globals_deinit(struct bh_globals *globals)
{
	free(globals->words.at);
	free(globals->glimpses.at);
}

bool bh_read_constant(const struct bh_globals *globals, bh_addr address, bh_text *string)
{
	char bytes[LONGEST_CONSTANT];
	if (!bh_read(globals->constants, address, sizeof(bytes), bytes) ||
	    !memchr(bytes, 0, sizeof(bytes)))
		return false;
	bh_text_add(string, bytes);
	return true;
}

// The index of the first word from `from` on that points to this string, or the number of words.
static size_t find_constant(const struct bh_globals *globals, size_t from, const char *string)
{
	size_t size = strlen(string) + 1;
	for (; from < globals->words.count; from++) {
		// The constants lie below the data, in the same program.
		bh_addr address = globals->words.at[from];
		char bytes[LONGEST_CONSTANT];
		if (globals->start - address < BH_GIB &&
		    bh_read(globals->constants, address, size, bytes) &&
		    !memcmp(bytes, string, size))
			break;
	}
	return from;
}

void bh_find_hash_tables(const struct bh_globals *globals, const char *name, bh_hash_tables *tables)
{
	for (size_t at = find_constant(globals, 0, name); at + TABLE_WORDS <= globals->words.count;
	     at = find_constant(globals, at + 1, name)) {
		const uint64_t *words = globals->words.at + at;
		uint32_t shift = (uint32_t)words[SHIFT];
		if (shift < 36 || shift > 63 || !bh_may_be_address(words[BUCKETS]))
			continue;
		struct bh_hash_table table = {.buckets = words[BUCKETS],
					      .bucket_count = (uint64_t)1 << (64 - shift),
					      .entry_count = (uint32_t)words[OBJECTS],
					      .index_size = words[INDEX_SIZE] >> 32,
					      .index_limit = (uint32_t)words[INDEX_LIMIT]};
		table.hash_bytes = HASH_BYTES + table.bucket_count * BH_WORD + strlen(name) + 1;
		table.index_bytes = table.hash_bytes + INDEX_BYTES + table.index_size * BH_WORD;
		BH_PUSH(*tables, table);
	}
}

void bh_find_block_types(const struct bh_globals *globals, bh_strings *types)
{
	bh_text name = {0};
	for (size_t at = find_constant(globals, 0, "invalid_type");
	     at < globals->words.count && types->count < MOST_TYPES &&
	     bh_read_constant(globals, globals->words.at[at], &name);
	     at++)
		BH_PUSH(*types, bh_text_take(&name));
}
