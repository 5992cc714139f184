// The VM's allocators, their instances and their carriers.
//
// An instance has a list of carriers with many blocks and one of those with a single block. A
// carrier that it has abandoned is on neither, but in a pool that its allocator's instances share.
// A carrier that is given up goes to a cache of segments before it goes back to the kernel.
#include "erts/stores/blocks.h"
#include "term/object.h"

#define MOST_ALLOCATORS 32
#define MOST_INSTANCES 2100
#define LIST_TRIES 4
#define SINGLE_HEADER_BYTES 32
#define USED_BEFORE_END 72 // of the shortest header that a carrier has
#define POOL_DATA 32       // in a carrier
#define POOL_PREVIOUS 24   // in that
#define CACHED_SEGMENTS 30
#define SEGMENT_CACHE 64
#define SEGMENT_INSTANCE_BYTES 1856
#define FIXED_SEARCH_START 704
#define FIXED_SEARCH_END 1024

// In words of an Allctr_t.
enum {
	DELAYED_FIRST = 8,
	USES_DELAYED = 14,
	PREFIX,
	NUMBER = 17,
	HEADER_SIZE = 37,
	MANY_FIRST = 42,
	SINGLE_FIRST = 44,
	POOL = 49,
	INSTANCE_WORDS
};

// In words of a carrier.
enum {
	SIZE,
	NEXT,
	PREVIOUS,
	INSTANCE,
	CARRIER_WORDS
};

enum {
	FLAG_SINGLE = 2,
	FLAG_IN_POOL = 1,
	FLAGS = 7
};

// In words of a list of fixed-size records.
enum {
	RECORD_SIZE,
	SPARE_COUNT,
	SPARE,
	ALLOCATED = 5,
	USED,
	TYPE,
	FIXED_WORDS
};

int bh_allocator_index(const struct bh_store_reader *reader, const char *name)
{
	BH_EACH(known, reader->allocators) {
		if (!strcmp(*known, name))
			return (int)(known - reader->allocators.at);
	}
	return -1;
}

static const struct bh_instance *find_instance(const struct bh_store_reader *reader,
					       bh_addr address)
{
	size_t count = BH_COUNT_UP_TO(reader->instances, address);
	return count && reader->instances.at[count - 1].address == address
		       ? &reader->instances.at[count - 1]
		       : NULL;
}

// An instance is named by a prefix such as "eheap_", and its first carrier points back to it.
static bool add_instance(struct bh_store_reader *reader, bh_addr address)
{
	uint64_t words[INSTANCE_WORDS];
	BH_AUTO_TEXT bh_text name = {0};
	if (!bh_may_be_address(address) ||
	    !bh_read(reader->memory, address, sizeof(words), words) ||
	    words[HEADER_SIZE] - 256 > 512 || words[HEADER_SIZE] % BH_WORD ||
	    !bh_read_constant(&reader->globals, words[PREFIX], &name) || !name.count ||
	    BH_LAST(name) != '_' || !words[MANY_FIRST] != !words[MANY_FIRST + 1])
		return false;
	bh_text_add(&name, "alloc");
	int allocator = bh_allocator_index(reader, bh_text_string(&name));
	if (allocator < 0 && reader->allocators.count == MOST_ALLOCATORS)
		return false;
	if (allocator < 0) {
		allocator = (int)reader->allocators.count;
		BH_PUSH(reader->allocators, bh_text_take(&name));
	}
	if (!find_instance(reader, address)) {
		BH_PUSH(reader->instances,
			(struct bh_instance){.address = address,
					     .allocator = (uint16_t)allocator,
					     .number = (uint16_t)words[NUMBER],
					     .header_bytes = (uint32_t)words[HEADER_SIZE]});
		BH_SORT(reader->instances, bh_compare_words);
	}
	return true;
}

// A global points to an instance, which may be a global itself, or to an array with one for each
// scheduler.
static void find_allocators(struct bh_store_reader *reader)
{
	BH_EACH(word, reader->globals.words) {
		if (bh_span_holds(reader->input.data, *word, INSTANCE_WORDS * BH_WORD))
			add_instance(reader, *word);
	}
	BH_EACH(glimpse, reader->globals.glimpses) {
		if (add_instance(reader, glimpse->address))
			continue;
		bool is_array = add_instance(reader, glimpse->words[0]);
		is_array = add_instance(reader, glimpse->words[1]) || is_array;
		for (size_t i = 2; is_array && i < MOST_INSTANCES; i++)
			is_array = add_instance(
				reader, bh_peek(reader->memory, glimpse->address + i * BH_WORD));
	}
	uint64_t shortest = UINT32_MAX;
	BH_EACH(instance, reader->instances)
		shortest = bh_min(shortest, instance->header_bytes);
	reader->carrier_used = shortest - USED_BEFORE_END;
	bh_find_block_types(&reader->globals, &reader->types);
}

static const struct bh_instance *read_carrier(const struct bh_store_reader *reader, bh_addr address,
					      uint64_t *words)
{
	if (!bh_may_be_address(address) ||
	    !bh_read(reader->memory, address, CARRIER_WORDS * BH_WORD, words) || words[SIZE] < 64 ||
	    words[SIZE] >> 46)
		return NULL;
	return find_instance(reader, words[INSTANCE] & ~(uint64_t)FLAGS);
}

uint64_t bh_carrier_at(const struct bh_store_reader *reader, bh_addr address)
{
	uint64_t words[CARRIER_WORDS];
	return read_carrier(reader, address, words) ? words[SIZE] & ~(uint64_t)FLAGS : 0;
}

// Before the sum of its blocks' sizes, a carrier has one for each allocator.
static void measure_carrier(const struct bh_store_reader *reader, struct bh_carrier *carrier)
{
	uint64_t sums[13] = {0};
	bh_read(reader->memory, carrier->span.start + reader->carrier_used - sizeof(sums) + BH_WORD,
		sizeof(sums), sums);
	uint64_t used = sums[BH_COUNT(sums) - 1];
	carrier->used_bytes = bh_min(used, carrier->span.size);
	carrier->is_mixed = used && !memmem(sums, sizeof(sums) - BH_WORD, &used, sizeof(used));
	carrier->is_sparse = !carrier->is_main && carrier->used_bytes < carrier->span.size / 2;
}

static bool add_carrier(struct bh_store_reader *reader, struct bh_claims *claims, bh_addr address,
			uint64_t *words, bool is_main)
{
	const struct bh_instance *instance = read_carrier(reader, address, words);
	if (!instance)
		return false;
	bool is_single = words[SIZE] & FLAG_SINGLE;
	struct bh_carrier carrier = {
		.span = {address, words[SIZE] & ~(uint64_t)FLAGS},
		.header_bytes = is_single ? SINGLE_HEADER_BYTES : instance->header_bytes,
		.allocator = instance->allocator,
		.instance = instance->number,
		.is_single = is_single,
		.is_main = is_main && !is_single,
		.is_abandoned = words[INSTANCE] & FLAG_IN_POOL,
	};
	if (carrier.span.size > carrier.header_bytes)
		BH_PUSH(claims->carriers, carrier);
	return true;
}

// `link` says which way to go. A list that breaks keeps what came before the break.
static bool add_list(struct bh_store_reader *reader, struct bh_claims *claims, bh_addr head,
		     size_t link)
{
	struct bh_ring_check ring = {0};
	uint64_t words[CARRIER_WORDS];
	bh_addr previous = 0;
	for (bh_addr at = bh_peek(reader->memory, head); at; previous = at, at = words[link]) {
		if (bh_closes_ring(&ring, at) ||
		    !add_carrier(reader, claims, at, words, link == NEXT && !previous))
			return false;
		if (words[NEXT + PREVIOUS - link] != previous)
			return false;
	}
	return true;
}

static void add_pool(struct bh_store_reader *reader, struct bh_claims *claims, bh_addr sentinel)
{
	struct bh_ring_check ring = {0};
	uint64_t words[CARRIER_WORDS];
	for (bh_addr at = sentinel;;) {
		at = bh_peek(reader->memory, at + POOL_PREVIOUS) & ~(uint64_t)FLAGS;
		if (at == sentinel || bh_closes_ring(&ring, at) ||
		    !add_carrier(reader, claims, at - POOL_DATA, words, false))
			return;
	}
}

// An instance of the segment allocator has its number, a flag, and an array of cached segments:
// each a size, an address, and two links that stay inside the instance.
static bool add_cached(struct bh_store_reader *reader, bh_addr address, uint64_t number,
		       bh_spans *cached)
{
	struct {
		uint64_t size;
		bh_addr start, links[2];
	} segments[CACHED_SEGMENTS];
	if (bh_peek(reader->memory, address) != (number | (uint64_t)1 << 32) ||
	    !bh_read(reader->memory, address + SEGMENT_CACHE + bh_lock_excess_bytes(reader->vm),
		     sizeof(segments), segments) ||
	    segments[0].links[0] - address >= SEGMENT_INSTANCE_BYTES)
		return false;
	for (size_t i = 0; i < CACHED_SEGMENTS; i++) {
		if (segments[i].start && segments[i].start % BH_PAGE == 0 &&
		    segments[i].size % BH_PAGE == 0 &&
		    !((segments[i].start | segments[i].size) >> BH_ADDRESS_BITS))
			BH_PUSH(*cached, (struct bh_span){segments[i].start, segments[i].size});
	}
	return true;
}

static void read_lists(struct bh_store_reader *reader, struct bh_claims *claims, bh_spans *cached)
{
	struct bh_map pools = {0};
	BH_EACH(instance, reader->instances) {
		for (size_t list = MANY_FIRST; list <= SINGLE_FIRST; list += 2) {
			bh_addr head = instance->address + list * BH_WORD;
			bool is_whole = false;
			for (size_t tries = 0; tries < LIST_TRIES && !is_whole; tries++)
				is_whole = add_list(reader, claims, head + tries % 2 * BH_WORD,
						    tries % 2 ? PREVIOUS : NEXT);
		}
		bh_addr pool = bh_peek(reader->memory, instance->address + POOL * BH_WORD);
		if (pool && !(*bh_map_at(&pools, pool))++)
			add_pool(reader, claims, pool);
	}
	bh_map_deinit(&pools);
	BH_EACH(glimpse, reader->globals.glimpses) {
		for (uint64_t i = 0;
		     glimpse->words[0] == (uint64_t)1 << 32 && i < MOST_INSTANCES &&
		     add_cached(reader, glimpse->address + i * SEGMENT_INSTANCE_BYTES, i, cached);)
			i++;
	}
}

void bh_list_carriers(struct bh_store_reader *reader, struct bh_claims *claims, bh_spans *cached)
{
	if (!reader->carrier_used)
		find_allocators(reader);
	read_lists(reader, claims, cached);
	BH_SORT(*cached, bh_compare_words);
	size_t kept = 0;
	BH_EACH(carrier, claims->carriers) {
		// A carrier that is newer than our list of mappings is not counted here.
		if (!bh_mappings_find(reader->input.mappings, carrier->span.start) ||
		    !bh_mappings_find(reader->input.mappings, bh_span_end(carrier->span) - 1))
			continue;
		if (!carrier->is_single)
			measure_carrier(reader, carrier);
		claims->carriers.at[kept++] = *carrier;
	}
	claims->carriers.count = kept;
	bh_claims_seal(claims);
}

void bh_list_segments(struct bh_store_reader *reader, bh_spans *spans)
{
	struct bh_claims claims = {0};
	read_lists(reader, &claims, spans);
	BH_EACH(carrier, claims.carriers)
		BH_PUSH(*spans, carrier->span);
	bh_spans_merge(spans);
	free(claims.carriers.at);
}

// Both kinds of list are linked through the first word of each block.
static void claim_list(struct bh_store_reader *reader, bh_addr first)
{
	struct bh_memory *memory = &reader->workers->cache.memory;
	struct bh_ring_check ring = {0};
	for (bh_addr at = first; bh_may_be_address(at) && !bh_closes_ring(&ring, at);
	     at = bh_peek(memory, at))
		bh_store_claim(reader, at, BH_USE_FREED, (struct bh_owner){BH_OF_VM});
}

static const char *fixed_type(struct bh_store_reader *reader, bh_addr list, uint64_t *words)
{
	if (!bh_may_be_address(list) ||
	    !bh_read(reader->memory, list, FIXED_WORDS * BH_WORD, words) ||
	    words[RECORD_SIZE] - 8 > 16 * BH_KIB || words[SPARE_COUNT] >> 32 ||
	    !words[SPARE_COUNT] != !words[SPARE])
		return NULL;
	uint64_t number = (uint32_t)words[TYPE] >> BH_TYPE_SHIFT;
	return number && number < reader->types.count ? reader->types.at[number] : NULL;
}

static void add_fixed_lists(struct bh_store_reader *reader, const struct bh_instance *instance,
			    struct bh_fixed_sizes *fixed)
{
	static const char *const of_processes[] = {"proc",      "monitor",   "link",     "msg_ref",
						   "ll_ptimer", "hl_ptimer", "bif_timer"};
	uint64_t words[FIXED_WORDS];
	bh_addr list = 0;
	for (uint64_t at = FIXED_SEARCH_START; at < FIXED_SEARCH_END && !list; at += BH_WORD) {
		list = bh_peek(reader->memory, instance->address + at);
		const char *type = fixed_type(reader, list, words);
		list = type && !strcmp(type, of_processes[0]) ? list : 0;
	}
	fixed->are_known &= list != 0;
	// An instance that can abandon carriers keeps its two counts a word earlier.
	bool has_pool = bh_peek(reader->memory, instance->address + (POOL + 3) * BH_WORD);
	uint32_t next_type = (uint32_t)words[TYPE];
	for (const char *type = NULL;
	     (type = fixed_type(reader, list, words)) &&
	     (uint32_t)words[TYPE] >> BH_TYPE_SHIFT == next_type >> BH_TYPE_SHIFT;
	     list += sizeof(words), next_type += 1 << BH_TYPE_SHIFT) {
		claim_list(reader, words[SPARE]);
		for (size_t i = 0; i < BH_COUNT(of_processes); i++) {
			if (strcmp(type, of_processes[i]) != 0)
				continue;
			fixed->allocated_bytes += words[RECORD_SIZE] * words[ALLOCATED - has_pool];
			fixed->used_bytes += words[RECORD_SIZE] * words[USED - has_pool];
		}
	}
}

void bh_claim_freed(struct bh_store_reader *reader, struct bh_fixed_sizes *fixed)
{
	int fixed_allocator = bh_allocator_index(reader, "fix_alloc");
	*fixed = (struct bh_fixed_sizes){.are_known = fixed_allocator >= 0};
	bh_cache_forget(&reader->workers->cache);
	BH_EACH(instance, reader->instances) {
		if ((uint32_t)bh_peek(reader->memory, instance->address + USES_DELAYED * BH_WORD))
			claim_list(reader, bh_peek(reader->memory,
						   instance->address + DELAYED_FIRST * BH_WORD));
		if (instance->allocator == fixed_allocator)
			add_fixed_lists(reader, instance, fixed);
	}
}
