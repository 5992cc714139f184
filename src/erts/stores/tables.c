// Finding the ETS tables. Each is on a ring of the scheduler that made it.
#include "erts/stores/tables.h"

#include "term/object.h"

#include <stdio.h>

#define USUAL_SCHEDULER_BYTES 41856
#define RING_SEARCH_BYTES 384 // the head of the ring is near the end of a scheduler's data
#define RING_TRIES 8
#define LOCKS 2 // in a table, before its owner
#define COUNTER_LINE 64
#define MOST_COUNTER_LINES 2048
#define BLOCK_SIZE_MASK ((((uint64_t)1 << 40) - 1) & ~(uint64_t)7)
#define SMALLEST_NAME_TABLE (128 * BH_KIB)

// In words of a DbTableCommon.
enum {
	FIXATIONS = 1,
	NEXT,
	PREVIOUS,
	OWNER = 22,
	NAME = 26,
	IDENTIFIER,
	COUNTER_KIND = 29,
	COUNTERS,
	FIRST_FIXATION = 34,
	STATUS, // and the position of the key
	IS_COMPRESSED,
	COMMON_WORDS = 38,
	TABLE_WORDS = 52
};

enum {
	PRIVATE = 1 << 0,
	PROTECTED = 1 << 1,
	DELETED = 1 << 3,
	SET = 1 << 4,
	BAG = 1 << 5,
	DUPLICATE_BAG = 1 << 6,
	ORDERED_SET = 1 << 7,
	ADAPTING_TREE = 1 << 8,
	FINE_LOCKED = 1 << 9,
	OFTEN_READ = 1 << 10,
	NAMED = 1 << 11,
};

static bool read_table(struct bh_store_reader *reader, bh_addr address, uint64_t *words,
		       size_t count)
{
	return bh_may_be_address(address) &&
	       bh_read_past_locks(reader->vm, reader->memory, address, OWNER, LOCKS, words,
				  count) &&
	       bh_is_atom(words[NAME]) && bh_may_be_address(words[NEXT]) &&
	       (words[STATUS] & DELETED || bh_is_local_pid(words[OWNER]));
}

// With decentralized_counters there is a cache line for each group of schedulers. Only the size of
// their block says how many: it has a head of two words, and a line more for alignment.
static bool read_counters(struct bh_store_reader *reader, const uint64_t *words,
			  struct bh_ets *table)
{
	table->row_count = words[COUNTERS];
	table->memory_bytes = words[COUNTERS + 1];
	if ((uint8_t)(words[COUNTER_KIND] >> 32)) { // an int or a bool, by the release
		bh_addr block = bh_peek(reader->memory, words[COUNTERS]);
		uint64_t size = bh_peek(reader->memory, block - BH_WORD) & BLOCK_SIZE_MASK;
		uint64_t lines = bh_less(size, 3 * BH_WORD + COUNTER_LINE) / COUNTER_LINE;
		if (!lines || lines > MOST_COUNTER_LINES)
			return false;
		BH_AUTO_FREE char *counters = bh_alloc(lines, COUNTER_LINE);
		if (!bh_read(reader->memory, words[COUNTERS] + 2 * BH_WORD, lines * COUNTER_LINE,
			     counters))
			return false;
		table->row_count = table->memory_bytes = 0;
		for (uint64_t i = 0; i < lines; i++) {
			table->row_count += bh_load(counters, i * COUNTER_LINE, BH_WORD);
			table->memory_bytes +=
				bh_load(counters, i * COUNTER_LINE + BH_WORD, BH_WORD);
		}
		bh_store_claim(reader, block, BH_USE_TABLE, (struct bh_owner){BH_OF_VM});
	}
	table->memory_bytes = bh_round_up(table->memory_bytes, BH_WORD);
	return !(table->memory_bytes >> 46) && table->row_count <= table->memory_bytes;
}

// A fixation has the table's identifier, and its process.
static bh_term read_fixer(struct bh_store_reader *reader, const uint64_t *words)
{
	enum {
		FIXED_TABLE = 2,
		PROCESS = 7,
		FIXATION_WORDS
	};
	uint64_t fixation[FIXATION_WORDS];
	if (!words[FIXATIONS] || !words[FIRST_FIXATION] ||
	    !bh_read(reader->memory, words[FIRST_FIXATION], sizeof(fixation), fixation) ||
	    fixation[FIXED_TABLE] != words[IDENTIFIER])
		return BH_NONE;
	bh_term pid = bh_peek(reader->memory, fixation[PROCESS]);
	return bh_is_local_pid(pid) ? pid : BH_NONE;
}

static void describe(struct bh_store_reader *reader, const uint64_t *words, struct bh_ets *table)
{
	uint32_t status = (uint32_t)words[STATUS];
	uint32_t id[3] = {0};
	bh_read(reader->memory, words[IDENTIFIER] + reader->vm->release->magic_numbers, sizeof(id),
		id);
	snprintf(table->id, sizeof(table->id), "#Ref<0.%u.%u.%u>", id[2], id[1], id[0]);
	table->name = words[NAME];
	table->owner = words[OWNER];
	table->type = status & SET             ? "set"
		      : status & BAG           ? "bag"
		      : status & DUPLICATE_BAG ? "duplicate_bag"
					       : "ordered_set";
	table->protection = status & PRIVATE     ? "private"
			    : status & PROTECTED ? "protected"
						 : "public";
	table->is_named = status & NAMED;
	table->is_compressed = (uint8_t)words[IS_COMPRESSED];
	table->has_read_concurrency = status & OFTEN_READ;
	table->has_write_concurrency = status & FINE_LOCKED;
	table->is_fixed = words[FIXATIONS];
	table->fixer = read_fixer(reader, words);
	table->identifier = words[IDENTIFIER];
	table->key_position = words[STATUS] >> 32;
}

// A hash table with one segment has the list of its segments inside itself, right after the
// pointer to that list. Builds that have more before it have that before a tree's root too.
static void learn_layout(struct bh_store_reader *reader, bh_addr address)
{
	enum {
		SHORTEST_SEGMENTS = 42,
		LONGER_COMMON_WORDS = 40
	};
	uint64_t words[TABLE_WORDS];
	if (!read_table(reader, address, words, TABLE_WORDS))
		return;
	uint64_t excess = LOCKS * bh_lock_excess_bytes(reader->vm);
	for (uint64_t i = SHORTEST_SEGMENTS; i < TABLE_WORDS && !reader->hash_segments; i++) {
		if (words[i] != address + excess + (i + 1) * BH_WORD)
			continue;
		reader->hash_segments = excess + i * BH_WORD;
		reader->tree_root =
			excess +
			(i > SHORTEST_SEGMENTS ? LONGER_COMMON_WORDS : COMMON_WORDS) * BH_WORD;
	}
}

// False if it makes no sense.
static bool add_table(struct bh_store_reader *reader, bh_addr address, const uint64_t *words)
{
	struct bh_ets table = {.address = address};
	if (words[STATUS] & DELETED)
		return true;
	if (!read_counters(reader, words, &table))
		return false;
	describe(reader, words, &table);
	BH_PUSH(reader->stores.tables, table);
	if (!reader->hash_segments && words[STATUS] & (SET | BAG | DUPLICATE_BAG))
		learn_layout(reader, address);
	return true;
}

// One that makes no sense was made after its page had been copied.
static void add_known_tables(struct bh_store_reader *reader)
{
	struct bh_map listed = {0};
	BH_EACH(table, reader->stores.tables)
		*bh_map_at(&listed, table->address) = true;
	BH_EACH(address, *reader->input.tables) {
		uint64_t words[COMMON_WORDS];
		if (read_table(reader, *address, words, COMMON_WORDS) &&
		    !(*bh_map_at(&listed, *address))++)
			add_table(reader, *address, words);
	}
	bh_map_deinit(&listed);
}

static bool list_ring(struct bh_store_reader *reader, bh_addr first)
{
	struct bh_ring_check ring = {0};
	bh_addr previous = 0;
	for (bh_addr at = first; !previous || at != first;) {
		uint64_t words[COMMON_WORDS];
		if (bh_closes_ring(&ring, at) || !read_table(reader, at, words, COMMON_WORDS) ||
		    (previous && words[PREVIOUS] != previous) || !add_table(reader, at, words))
			return false;
		previous = at;
		at = words[NEXT];
	}
	return true;
}

// 0 if the scheduler has no tables.
static bh_addr find_ring(struct bh_store_reader *reader, const struct bh_scheduler *scheduler)
{
	bh_addr end = scheduler->address +
		      (reader->scheduler_bytes ? reader->scheduler_bytes : USUAL_SCHEDULER_BYTES);
	for (bh_addr at = end - RING_SEARCH_BYTES; at < end; at += BH_WORD) {
		uint64_t words[COMMON_WORDS];
		bh_addr first = bh_peek(reader->memory, at);
		if (read_table(reader, first, words, COMMON_WORDS) &&
		    bh_peek(reader->memory, words[NEXT] + PREVIOUS * BH_WORD) == first)
			return first;
	}
	return 0;
}

// The slot of a name is given by its number. It holds the name and its table, and from OTP 29 two
// words more.
static bool names_table(struct bh_store_reader *reader, struct bh_span array,
			const struct bh_ets *table)
{
	const uint64_t pair[] = {table->name, table->address};
	uint64_t slot[4];
	for (size_t size = sizeof(pair); size <= sizeof(slot); size *= 2) {
		if (bh_read(reader->memory,
			    array.start + bh_atom_index(table->name) * size % array.size, size,
			    slot) &&
		    memmem(slot, size, pair, sizeof(pair)))
			return true;
	}
	return false;
}

// The table of names counts towards erlang:memory(ets). Its size is a power of two.
static void find_name_table(struct bh_store_reader *reader)
{
	BH_EACH(glimpse, reader->globals.glimpses) {
		// A mapped file may end there, and reading it would make the kernel supply a page.
		bh_addr header = glimpse->address - BH_WORD;
		const struct bh_mapping *mapping = bh_mappings_find(reader->input.mappings, header);
		if (!mapping || mapping->inode)
			continue;
		uint64_t block = bh_peek(reader->memory, header) & BLOCK_SIZE_MASK;
		if (block < SMALLEST_NAME_TABLE)
			continue;
		uint64_t size = (uint64_t)1 << (63 - __builtin_clzll(block));
		size_t tries = 0;
		BH_EACH(table, reader->stores.tables) {
			if (table->is_named && tries++ < RING_TRIES &&
			    names_table(reader, (struct bh_span){glimpse->address, size}, table))
				reader->name_table_bytes = size;
		}
	}
}

bool bh_list_tables(struct bh_store_reader *reader)
{
	reader->stores.tables.count = 0;
	BH_EACH(scheduler, reader->schedulers) {
		size_t count = reader->stores.tables.count;
		bool is_whole = scheduler->kind != BH_TYPE_NORMAL;
		for (int tries = 0; tries < RING_TRIES && !is_whole; tries++) {
			bh_addr first = find_ring(reader, scheduler);
			reader->stores.tables.count = count;
			is_whole = !first || list_ring(reader, first);
		}
		if (!is_whole && !reader->input.tables)
			bh_store_problem(reader, "some ETS tables are missing: their list kept "
						 "changing while it was read, or is damaged");
	}
	if (reader->input.tables)
		add_known_tables(reader);
	if (reader->input.resident)
		find_name_table(reader);
	return reader->hash_segments; // the code server always has such a table
}

bool bh_table_recount(struct bh_store_reader *reader, struct bh_ets *table,
		      enum bh_table_form *form)
{
	uint64_t words[COMMON_WORDS];
	struct bh_ets now = {0};
	if (!read_table(reader, table->address, words, COMMON_WORDS) || words[STATUS] & DELETED ||
	    words[NAME] != table->name || !read_counters(reader, words, &now))
		return false;
	table->row_count = now.row_count;
	table->memory_bytes = now.memory_bytes;
	*form = words[STATUS] & ADAPTING_TREE ? BH_TREE_OF_TREES
		: words[STATUS] & ORDERED_SET ? BH_TREE
					      : BH_HASH_TABLE;
	return true;
}

void bh_table_claim(struct bh_store_reader *reader, const struct bh_ets *table,
		    struct bh_owner owner)
{
	uint64_t words[TABLE_WORDS];
	bh_store_claim(reader, table->address, BH_USE_TABLE, owner);
	if (!reader->vm->claims || !read_table(reader, table->address, words, TABLE_WORDS))
		return;
	// Among its other fields are the pointers to its locks, or to its stack. Fields that
	// this kind of table does not use may point anywhere.
	struct bh_claims *claims = reader->vm->claims;
	const struct bh_carrier *home = bh_claims_carrier(claims, table->address);
	for (size_t i = COMMON_WORDS; home && i < TABLE_WORDS; i++) {
		const struct bh_carrier *carrier = bh_claims_carrier(claims, words[i]);
		if (carrier && carrier->allocator == home->allocator)
			bh_claim_around(claims, words[i], BH_USE_TABLE);
	}
}
