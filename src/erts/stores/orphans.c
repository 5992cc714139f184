// Blocks of heaps and binaries that nothing was seen to use.
//
// On a node that runs on, most are simply newer than our copy of their owner. So when there are
// enough to matter, the owners are looked at again, and only a block that is still there and still
// unclaimed counts as ownerless.
#include "base/clock.h"
#include "erts/leaves.h"
#include "erts/reader.h"
#include "erts/stores/blocks.h"

#define LEAST_DOUBT BH_MIB
#define DOUBT_SHARE 200 // of the resident size
#define MOST_LOOKS 4
#define LOOK_INTERVAL (70 * BH_MS)
#define HEAP_GROWTH 3         // a collection's new heap is at most this many times the old
#define MOST_COLLECTIONS 4096 // room in a map for every scheduler
#define LEAST_UNUSED (16 * BH_KIB)
#define SEARCHED_STATE (4 * BH_KIB)
#define FLAG_MAGIC 1
#define MAGIC_DATA 16 // bytes from a magic binary's number to its data

// In words of a resource's type.
enum {
	NEXT_TYPE,
	PREVIOUS_TYPE,
	TYPE_MODULE = 14,
	TYPE_NAME,
	TYPE_WORDS
};

static struct bh_error *ignore(void *context, struct bh_process *part, unsigned job)
{
	(void)context;
	(void)part;
	(void)job;
	return NULL;
}

// Nothing here needs to be exact, so no process has to hold still.
static struct bh_error *claim_processes_again(struct bh_store_reader *reader,
					      uint64_t *collecting_bytes, bh_spans *unused)
{
	struct bh_vm *vm = reader->vm;
	struct bh_cache *cache = &reader->workers->cache;
	bh_words addresses = {0};
	struct bh_error *error = bh_roots_list_processes(&vm->roots, reader->memory, &addresses);
	for (size_t i = 0; i < addresses.count; i++) {
		char bytes[BH_LARGEST_PROCESS];
		struct bh_process process;
		struct bh_reader one = {
			.vm = vm,
			.header = {.vm = vm, .address = addresses.at[i], .bytes = bytes},
			.memory = &cache->memory,
			.depth = BH_READ_SIZES,
			.is_tolerant = true,
			.process = &process};
		if (i % 64 == 0)
			bh_cache_forget(cache);
		if (!bh_read(&cache->memory, addresses.at[i], vm->profile.process_size, bytes) ||
		    !bh_header_pid(&one.header))
			continue;
		if (bh_header_status(&one.header) == BH_COLLECTING)
			*collecting_bytes += bh_known(bh_header_heap_bytes(&one.header));
		bh_process_init(&process, &vm->node);
		bh_error_destroy(bh_read_body(&one));
		bh_error_destroy(bh_read_lists(&one));
		for (size_t k = 0; unused && k < BH_COUNT(process.spare); k++) {
			if (process.spare[k].size >= LEAST_UNUSED)
				BH_PUSH(*unused, process.spare[k]);
		}
		bh_process_deinit(&process);
	}
	free(addresses.at);
	return error;
}

// The tables' figures stay those of the first reading.
static struct bh_error *claim_stores_again(struct bh_store_reader *reader, bool with_tables)
{
	struct bh_stores *stores = &reader->stores;
	bh_owners owners = {0};
	BH_AUTO_FREE struct bh_ets *tables = bh_alloc(stores->tables.count, sizeof(*tables));
	BH_PUSH(owners, (struct bh_owner){BH_OF_TIMERS});
	for (size_t i = 0; i < stores->tables.count; i++) {
		tables[i] = stores->tables.at[i];
		if (with_tables && (tables[i].is_estimate || tables[i].memory_bytes < 64 * BH_MIB))
			BH_PUSH(owners, (struct bh_owner){BH_OF_TABLE, i});
	}
	struct bh_error *error = stores->operations->sweep(stores, &owners, ignore, NULL);
	for (size_t i = 0; i < stores->tables.count; i++)
		stores->tables.at[i] = tables[i];
	free(owners.at);
	return error;
}

struct bh_error *bh_claim_heaps(struct bh_store_reader *reader, bh_spans *unused)
{
	BH_TRY(claim_stores_again(reader, false));
	return claim_processes_again(reader, &(uint64_t){0}, unused);
}

// Marks as free those that are no longer there.
static void drop_vanished(struct bh_store_reader *reader, bh_orphans *orphans,
			  const struct bh_claims *later)
{
	struct bh_window window;
	bh_blocks blocks = {0};
	const struct bh_carrier *walked = NULL;
	bh_window_init(&window, reader->memory, &reader->residency);
	BH_EACH(orphan, *orphans) {
		struct bh_span span = orphan->block.span;
		const struct bh_carrier *carrier = bh_claims_carrier(later, span.start);
		if (carrier && carrier != walked)
			bh_walk_carrier(reader, &window, walked = carrier, &blocks);
		size_t count = carrier ? BH_COUNT_UP_TO(blocks, span.start) : 0;
		orphan->block.is_free |=
			!count || blocks.at[count - 1].is_free ||
			memcmp(&blocks.at[count - 1].span, &span, sizeof(span)) != 0;
	}
	bh_window_deinit(&window);
	free(blocks.at);
}

static bool is_ownerless(const struct bh_store_reader *reader, const struct bh_orphan *orphan)
{
	return !orphan->block.is_free &&
	       !bh_claims_use(&reader->claims, orphan->carrier, orphan->block.span.start + BH_WORD);
}

// The heap that a collection is filling is not in its process's header until that is over.
static uint64_t drop_new_heaps(const struct bh_store_reader *reader, bh_orphans *orphans,
			       uint64_t collecting_bytes)
{
	uint64_t left_bytes = 0;
	BH_EACH(orphan, *orphans) {
		uint64_t size = orphan->block.span.size;
		orphan->block.is_free |= size <= HEAP_GROWTH * collecting_bytes &&
					 size * HEAP_GROWTH * HEAP_GROWTH >= collecting_bytes;
		left_bytes += is_ownerless(reader, orphan) ? size : 0;
	}
	return left_bytes;
}

// A busy process can be given the same block again and again, so one look is not enough.
static struct bh_error *look_again(struct bh_store_reader *reader, bh_orphans *orphans,
				   bool with_tables, uint64_t doubt)
{
	reader->claims.is_second_look = true;
	BH_TRY(claim_stores_again(reader, with_tables));
	for (int looks = reader->input.is_running ? MOST_LOOKS : 1; looks; looks--) {
		struct bh_claims latest = {0};
		struct bh_fixed_sizes fixed;
		bh_spans cached = {0};
		uint64_t collecting_bytes = 0;
		BH_TRY(claim_processes_again(reader, &collecting_bytes, NULL));
		bh_sleep(reader->input.is_running ? LOOK_INTERVAL : 0);
		bh_claim_freed(reader, &fixed);
		bh_list_carriers(reader, &latest, &cached);
		drop_vanished(reader, orphans, &latest);
		bh_claims_deinit(&latest);
		free(cached.at);
		if (drop_new_heaps(reader, orphans, collecting_bytes) < doubt)
			break;
	}
	return NULL;
}

// A NIF's resource is a magic binary whose data begins with its type, which is on a ring.
static bool read_resource(struct bh_store_reader *reader, struct bh_resource *resource)
{
	struct bh_memory *memory = &reader->workers->cache.memory;
	bh_addr type = bh_peek(memory,
			       resource->address + reader->vm->release->magic_numbers + MAGIC_DATA);
	uint64_t words[TYPE_WORDS];
	if (!bh_may_be_address(type) || !bh_read(memory, type, sizeof(words), words) ||
	    !bh_is_atom(words[TYPE_MODULE]) || !bh_is_atom(words[TYPE_NAME]) ||
	    (words[NEXT_TYPE] &&
	     bh_peek(memory, words[NEXT_TYPE] + PREVIOUS_TYPE * BH_WORD) != type))
		return false;
	resource->module = words[TYPE_MODULE];
	resource->name = words[TYPE_NAME];
	return true;
}

// Some of the VM's own objects, such as `atomics` and `counters`, have a type of block to
// themselves.
static bool read_object(struct bh_store_reader *reader, struct bh_resource *resource)
{
	uint64_t type = bh_peek(&reader->workers->cache.memory,
				resource->address + reader->vm->release->magic_numbers + BH_WORD) >>
			32 >> BH_TYPE_SHIFT;
	resource->type = type && type < reader->types.count ? reader->types.at[type] : NULL;
	return resource->type;
}

// Magic binaries, which are the VM's own objects and the resources of NIFs, are held by references
// and are no orphans. The VM's own go to `states`. Returns how many bytes of binaries are left.
static uint64_t take_out_magic(struct bh_store_reader *reader, bh_orphans *orphans, int binaries,
			       struct bh_usage *usage, bh_spans *states)
{
	size_t kept = 0;
	uint64_t left_bytes = 0;
	bh_cache_forget(&reader->workers->cache);
	BH_EACH(orphan, *orphans) {
		struct bh_span span = orphan->block.span;
		struct bh_resource resource = {.address = span.start + BH_WORD,
					       .size_bytes = span.size};
		bool is_binary = orphan->carrier->allocator == binaries;
		bool is_object = bh_claims_use(&reader->claims, orphan->carrier,
					       resource.address) == BH_USE_OBJECT;
		if (!is_object &&
		    !(is_binary &&
		      bh_peek(&reader->workers->cache.memory, resource.address) & FLAG_MAGIC)) {
			left_bytes += is_binary ? span.size : 0;
			orphans->at[kept++] = *orphan;
			continue;
		}
		bool is_resource = is_binary ? read_resource(reader, &resource)
					     : read_object(reader, &resource);
		bh_usage_add(usage,
			     is_resource ? BH_NATIVE
			     : is_binary ? BH_BINARIES
					 : BH_VM,
			     is_resource ? "resources"
					 : reader->allocators.at[orphan->carrier->allocator],
			     bh_resident_bytes(&reader->residency, span));
		if (is_resource)
			BH_PUSH(usage->resources, resource);
		else if (is_binary && is_object)
			BH_PUSH(*states, span);
	}
	orphans->count = kept;
	return left_bytes;
}

// The state of an encoding points into the binaries that it is filling, which nothing else holds.
// Its layout is not known, so each word is tried. Returns the size of those binaries.
static uint64_t take_out_buffers(struct bh_store_reader *reader, bh_orphans *orphans, int binaries,
				 struct bh_span state, struct bh_usage *usage)
{
	uint64_t words[SEARCHED_STATE / BH_WORD];
	uint64_t size = bh_min(state.size, sizeof(words));
	uint64_t bytes = 0;
	uint64_t resident = 0;
	if (!bh_read(reader->memory, state.start, size, words))
		return 0;
	for (size_t i = 0; i < size / BH_WORD; i++) {
		size_t count = bh_may_be_address(words[i]) ? BH_COUNT_UP_TO(*orphans, words[i]) : 0;
		struct bh_orphan *buffer = count ? &orphans->at[count - 1] : NULL;
		if (!buffer || buffer->carrier->allocator != binaries || buffer->block.is_free ||
		    !bh_span_holds(buffer->block.span, words[i], 1))
			continue;
		buffer->block.is_free = true;
		bytes += buffer->block.span.size;
		resident += bh_resident_bytes(&reader->residency, buffer->block.span);
	}
	if (bytes)
		BH_PUSH(usage->encodings,
			(struct bh_encoding_state){
				.address = state.start + BH_WORD,
				.bytes = resident + bh_resident_bytes(&reader->residency, state)});
	return bytes;
}

// Returns whether it is ownerless.
static bool settle(struct bh_store_reader *reader, const struct bh_orphan *orphan, bool is_binary,
		   struct bh_usage *usage, struct bh_map *groups)
{
	const char *allocator = reader->allocators.at[orphan->carrier->allocator];
	struct bh_span span = orphan->block.span;
	uint64_t resident = bh_resident_bytes(&reader->residency, span);
	bool is_lost = is_ownerless(reader, orphan);
	bh_usage_add(usage,
		     is_binary ? BH_BINARIES
		     : is_lost ? BH_OWNERLESS_HEAP
			       : BH_TORN,
		     allocator, resident);
	usage->moved_heap_bytes += is_binary || is_lost ? 0 : resident;
	if (!is_lost)
		return false;
	bh_block_groups_add(&usage->unreached, groups,
			    bh_group_of(reader, orphan->carrier, &orphan->block), true);
	struct bh_binary binary;
	if (is_binary &&
	    bh_erts_binary(reader->vm->release, &reader->workers->cache.memory,
			   span.start + BH_WORD, &binary) &&
	    binary.size_bytes < span.size)
		BH_PUSH(usage->unheld, binary);
	return true;
}

static void place_new_heaps(struct bh_store_reader *reader, bh_orphans *orphans)
{
	int heaps = bh_allocator_index(reader, "eheap_alloc");
	const struct bh_map *unplaced = &reader->claims.unplaced;
	for (size_t i = 0; i < bh_min(unplaced->capacity, MOST_COLLECTIONS); i++) {
		if (!unplaced->entries[i].value)
			continue;
		struct bh_orphan *best = NULL;
		BH_EACH(orphan, *orphans) {
			uint64_t size = orphan->block.span.size;
			if (orphan->carrier->allocator == heaps && !orphan->block.is_free &&
			    size <= unplaced->entries[i].value &&
			    (!best || size > best->block.span.size))
				best = orphan;
		}
		if (best)
			best->block.is_free = true;
	}
}

struct bh_error *bh_count_orphans(struct bh_store_reader *reader, bh_orphans *orphans,
				  struct bh_usage *usage)
{
	int binaries = bh_allocator_index(reader, "binary_alloc");
	uint64_t doubt = bh_max(LEAST_DOUBT, usage->rss_bytes / DOUBT_SHARE);
	BH_SORT(*orphans, bh_compare_words);
	bh_spans states = {0};
	uint64_t binary_bytes = take_out_magic(reader, orphans, binaries, usage, &states);
	for (size_t i = 0; i < states.count && binary_bytes; i++)
		binary_bytes -= take_out_buffers(reader, orphans, binaries, states.at[i], usage);
	free(states.at);
	uint64_t bytes = 0;
	BH_EACH(orphan, *orphans)
		bytes += orphan->block.is_free ? 0 : orphan->block.span.size;
	if (bytes >= doubt)
		BH_TRY(look_again(reader, orphans,
				  binary_bytes >= doubt / 2 && !reader->input.is_one_instant,
				  doubt));
	place_new_heaps(reader, orphans);

	struct bh_map groups = {0};
	uint64_t largest = doubt;
	BH_EACH(orphan, *orphans) {
		bool is_binary = orphan->carrier->allocator == binaries;
		if (settle(reader, orphan, is_binary, usage, &groups) && !is_binary &&
		    orphan->block.span.size > largest) {
			largest = orphan->block.span.size;
			usage->sender = bh_scheduler_process(reader, orphan->carrier->instance);
		}
	}
	bh_map_deinit(&groups);
	return NULL;
}
