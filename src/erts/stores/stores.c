#include "erts/stores/stores.h"

#include "base/parallel.h"
#include "erts/stores/blocks.h"
#include "erts/stores/part.h"

#define LISTING_TRIES 4
#define LARGE_TABLE (2 * BH_MIB) // has all the threads to itself
#define SLOT_BYTES 12            // in the process and port tables: a pointer and a free number
#define LARGER_DEFAULT_RELEASE 27

static struct bh_store_reader *reader_of(struct bh_stores *stores)
{
	return BH_CONTAINER(stores, struct bh_store_reader, stores);
}

struct sweep {
	struct bh_store_reader *reader;
	bh_owners small;
	bh_visit *visit;
	void *context;
};

static struct bh_error *run(const struct sweep *sweep, struct bh_owner owner, unsigned job,
			    unsigned jobs)
{
	static bh_runner *const runners[BH_OWNER_KINDS] = {
		[BH_OF_TABLE] = bh_read_rows,
		[BH_OF_PERSISTENT_TERM] = bh_read_persistent_term,
		[BH_OF_TIMERS] = bh_read_timers,
		[BH_OF_PORT] = bh_read_port,
		[BH_OF_CONNECTION] = bh_read_connection,
		[BH_OF_MODULE] = bh_read_module,
	};
	struct bh_store_task task = {.owner = owner,
				     .workers = sweep->reader->workers + job,
				     .jobs = jobs,
				     .visit = sweep->visit,
				     .context = sweep->context};
	return runners[owner.kind] ? runners[owner.kind](&task) : NULL;
}

static struct bh_error *run_small(void *context, size_t index, unsigned job)
{
	const struct sweep *sweep = context;
	return run(sweep, sweep->small.at[index], job, 1);
}

static struct bh_error *sweep(struct bh_stores *stores, const bh_owners *owners, bh_visit *visit,
			      void *context)
{
	struct sweep sweep = {.reader = reader_of(stores), .visit = visit, .context = context};
	const struct bh_store_input *input = &sweep.reader->input;
	struct bh_error *error = NULL;
	BH_EACH(owner, *owners) {
		bool is_large = owner->kind == BH_OF_TIMERS ||
				(owner->kind == BH_OF_TABLE &&
				 stores->tables.at[owner->id].memory_bytes >= LARGE_TABLE);
		if (!is_large)
			BH_PUSH(sweep.small, *owner);
		else if (!error)
			error = run(&sweep, *owner, 0, input->jobs);
	}
	if (!error)
		error = bh_parallel(input->jobs, sweep.small.count, run_small, &sweep);
	free(sweep.small.at);
	return error;
}

static uint64_t resident_bytes(struct bh_stores *stores, struct bh_span span)
{
	return bh_resident_bytes(&reader_of(stores)->residency, span);
}

static struct bh_error *usage(struct bh_stores *stores, struct bh_usage *result)
{
	return bh_count_all(reader_of(stores), result);
}

// All but its header, and the tag at its end.
static struct bh_span payload_of(const struct bh_store_reader *reader, const struct bh_block *block)
{
	uint64_t tag_bytes = block->tag ? (1 + reader->vm->release->has_bit_sizes) * BH_WORD : 0;
	return (struct bh_span){.start = block->span.start + BH_WORD,
				.size = bh_less(block->span.size, BH_WORD + tag_bytes)};
}

struct bh_error *bh_stores_leftovers(struct bh_stores *stores, bh_spans *spans)
{
	struct bh_store_reader *reader = reader_of(stores);
	BH_TRY(bh_claim_heaps(reader, NULL));
	struct bh_window window;
	bh_blocks blocks = {0};
	bh_window_init(&window, reader->memory, &reader->residency);
	BH_EACH(carrier, reader->claims.carriers) {
		bh_walk_carrier(reader, &window, carrier, &blocks);
		BH_EACH(block, blocks) {
			enum bh_use use = bh_claims_use(&reader->claims, carrier,
							block->span.start + BH_WORD);
			if (block->is_free || use == BH_USE_HEAP || use == BH_USE_UNREAD_HEAP)
				BH_PUSH(*spans, payload_of(reader, block));
		}
	}
	BH_EACH(segment, reader->cached)
		BH_PUSH(*spans, *segment);
	bh_window_deinit(&window);
	free(blocks.at);
	return NULL;
}

static void destroy(struct bh_stores *stores)
{
	struct bh_store_reader *reader = reader_of(stores);
	reader->vm->claims = NULL;
	for (unsigned i = 0; i < reader->input.jobs; i++)
		bh_store_worker_deinit(&reader->workers[i]);
	free(reader->workers);
	bh_globals_deinit(&reader->globals);
	free(reader->schedulers.at);
	bh_residency_deinit(&reader->residency);
	bh_claims_deinit(&reader->claims);
	bh_strings_deinit(&reader->allocators);
	bh_strings_deinit(&reader->types);
	free(reader->instances.at);
	free(reader->cached.at);
	bh_stores_deinit(stores);
	free(reader);
}

static void read_globals(struct bh_store_reader *reader)
{
	bh_globals_read(&reader->globals, reader->memory, reader->input.data,
			reader->input.mappings);
}

// What a global points to can be replaced at any time, so a list that fails gets fresh ones.
static void list_all(struct bh_store_reader *reader)
{
	static const struct {
		bh_lister *list;
		enum bh_owner_kind kind;
		const char *what;
	} listers[] = {
		{bh_list_schedulers, BH_OF_TIMERS, "timers"},
		{bh_list_tables, BH_OF_TABLE, "ETS tables"},
		{bh_list_persistent_terms, BH_OF_PERSISTENT_TERM, "persistent terms"},
		{bh_list_ports, BH_OF_PORT, "ports"},
		{bh_list_connections, BH_OF_CONNECTION, "connections to other nodes"},
		{bh_list_modules, BH_OF_MODULE, "modules"},
		{bh_list_atoms, BH_OF_VM, "counts of atoms"},
	};
	for (size_t i = 0; i < BH_COUNT(listers); i++) {
		bool is_listed = listers[i].list(reader);
		for (int tries = 1; tries < LISTING_TRIES && !is_listed; tries++) {
			read_globals(reader);
			is_listed = listers[i].list(reader);
		}
		reader->stores.is_unread[listers[i].kind] = !is_listed;
		if (!is_listed)
			bh_store_problem(reader,
					 "the %s were not read: they kept changing, or this build "
					 "of the VM lays them out in a way that is not known",
					 listers[i].what);
	}
	if (reader->stores.is_unread[BH_OF_TABLE])
		reader->stores.tables.count = 0;
}

// An empty list of resident pages means that the kernel has no page map. All that is mapped then
// counts, except that no block can have more than its mapping has. A heap is measured in other
// ways.
static void assume_residency(struct bh_store_reader *reader)
{
	const bh_mappings *mappings = reader->input.mappings;
	int heaps = bh_allocator_index(reader, "eheap_alloc");
	bh_spans readable = {0};
	bh_spans absent = {0};
	BH_EACH(mapping, *mappings) {
		if (mapping->permissions[0] == 'r')
			BH_PUSH(readable, mapping->span);
	}
	BH_EACH(carrier, reader->claims.carriers) {
		struct bh_span span = carrier->span;
		const struct bh_mapping *mapping = bh_mappings_find(mappings, span.start);
		uint64_t most = bh_most_resident_in(mapping, span);
		if (carrier->is_single && carrier->allocator != heaps && most < span.size)
			BH_PUSH(absent, (struct bh_span){span.start + most, span.size - most});
	}
	bh_spans_merge(&readable);
	bh_residency_init(&reader->residency, &readable, &absent);
	free(readable.at);
	free(absent.at);
	reader->residency.is_assumed = true;
	reader->stores.caveat = "the node's kernel gives no page map, as under gVisor, so how much "
				"of its free memory is resident is unknown and counts as "
				"unexplained. What is in use counts at its full size";
}

struct bh_stores *bh_stores_create(struct bh_vm *vm, const struct bh_store_input *input)
{
	static const struct bh_stores_operations operations = {.sweep = sweep,
							       .resident_bytes = resident_bytes,
							       .usage = usage,
							       .destroy = destroy};
	struct bh_store_reader *reader = bh_alloc(1, sizeof(*reader));
	*reader = (struct bh_store_reader){
		.stores = {.operations = &operations,
			   .port_limit = vm->roots.port_limit,
			   .process_table_bytes = vm->roots.process_limit * SLOT_BYTES,
			   .port_table_bytes = vm->roots.port_limit * SLOT_BYTES,
			   .default_process_limit =
				   (uint64_t)1
				   << (vm->release->number < LARGER_DEFAULT_RELEASE ? 18 : 20)},
		.vm = vm,
		.input = *input,
		.memory = input->memory,
		.globals = {.constants = input->constants},
		.workers = bh_alloc(input->jobs, sizeof(*reader->workers)),
	};
	for (unsigned i = 0; i < input->jobs; i++)
		bh_store_worker_init(&reader->workers[i], reader, i);
	read_globals(reader);
	if (input->resident) {
		bh_list_carriers(reader, &reader->claims, &reader->cached);
		if (input->resident->count)
			bh_residency_init(&reader->residency, input->resident, NULL);
		else
			assume_residency(reader);
		reader->lacks_room = !bh_claims_fit(&reader->claims);
		vm->claims = reader->lacks_room ? NULL : &reader->claims;
	}
	list_all(reader);
	return &reader->stores;
}
