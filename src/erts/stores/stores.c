#include "erts/stores/stores.h"

#include "base/parallel.h"
#include "erts/stores/blocks.h"
#include "erts/stores/part.h"

#define LISTING_TRIES 4
#define LARGE_TABLE (2 * BH_MIB) // has all the threads to itself
#define SLOT_BYTES 12            // in the process and port tables: a pointer and a free number
#define LARGER_DEFAULT_RELEASE 27

static struct bh_depot *depot_of(struct bh_stores *stores)
{
	return BH_CONTAINER(stores, struct bh_depot, stores);
}

struct sweep {
	struct bh_depot *depot;
	bh_owners small;
	bh_visit *visit;
	void *context;
};

static struct bh_error *run(const struct sweep *sweep, struct bh_owner owner, unsigned worker,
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
	struct bh_errand errand = {owner, sweep->depot->benches + worker, jobs, sweep->visit,
				   sweep->context};
	return runners[owner.kind] ? runners[owner.kind](&errand) : NULL;
}

static struct bh_error *run_small(void *context, size_t index, unsigned worker)
{
	const struct sweep *sweep = context;
	return run(sweep, sweep->small.at[index], worker, 1);
}

static struct bh_error *sweep(struct bh_stores *stores, const bh_owners *owners, bh_visit *visit,
			      void *context)
{
	struct sweep sweep = {depot_of(stores), .visit = visit, .context = context};
	const struct bh_scene *scene = &sweep.depot->scene;
	struct bh_error *error = NULL;
	BH_EACH(owner, *owners) {
		bool is_large = owner->kind == BH_OF_TIMERS ||
				(owner->kind == BH_OF_TABLE &&
				 stores->tables.at[owner->id].memory_bytes >= LARGE_TABLE);
		if (!is_large)
			BH_PUSH(sweep.small, *owner);
		else if (!error)
			error = run(&sweep, *owner, 0, scene->jobs);
	}
	if (!error)
		error = bh_parallel(scene->jobs, sweep.small.count, run_small, &sweep);
	free(sweep.small.at);
	return error;
}

static uint64_t resident_bytes(struct bh_stores *stores, struct bh_span span)
{
	return bh_resident_bytes(&depot_of(stores)->residency, span);
}

static struct bh_error *account(struct bh_stores *stores, struct bh_account *result)
{
	return bh_account_for_all(depot_of(stores), result);
}

// All but its header, and the tag at its end.
static struct bh_span payload_of(const struct bh_depot *depot, const struct bh_block *block)
{
	uint64_t tag_bytes = block->tag ? (1 + depot->vm->release->has_bit_sizes) * BH_WORD : 0;
	return (struct bh_span){.start = block->span.start + BH_WORD,
				.size = bh_less(block->span.size, BH_WORD + tag_bytes)};
}

struct bh_error *bh_depot_leftovers(struct bh_stores *stores, bh_spans *spans)
{
	struct bh_depot *depot = depot_of(stores);
	BH_TRY(bh_claim_heaps(depot, NULL));
	struct bh_window window;
	bh_blocks blocks = {0};
	bh_window_init(&window, depot->memory, &depot->residency);
	BH_EACH(carrier, depot->claims.carriers) {
		bh_walk_carrier(depot, &window, carrier, &blocks);
		BH_EACH(block, blocks) {
			enum bh_use use =
				bh_claims_use(&depot->claims, carrier, block->span.start + BH_WORD);
			if (block->is_free || use == BH_USE_HEAP || use == BH_USE_UNREAD_HEAP)
				BH_PUSH(*spans, payload_of(depot, block));
		}
	}
	BH_EACH(segment, depot->cached)
		BH_PUSH(*spans, *segment);
	bh_window_deinit(&window);
	free(blocks.at);
	return NULL;
}

static void destroy(struct bh_stores *stores)
{
	struct bh_depot *depot = depot_of(stores);
	depot->vm->claims = NULL;
	for (unsigned i = 0; i < depot->scene.jobs; i++)
		bh_bench_deinit(&depot->benches[i]);
	free(depot->benches);
	bh_globals_deinit(&depot->globals);
	free(depot->schedulers.at);
	bh_residency_deinit(&depot->residency);
	bh_claims_deinit(&depot->claims);
	bh_strings_deinit(&depot->allocators);
	bh_strings_deinit(&depot->types);
	free(depot->instances.at);
	free(depot->cached.at);
	bh_stores_deinit(stores);
	free(depot);
}

static void read_globals(struct bh_depot *depot)
{
	bh_globals_read(&depot->globals, depot->memory, depot->scene.data, depot->scene.mappings);
}

// What a global points to can be replaced at any time, so a list that fails gets fresh ones.
static void list_all(struct bh_depot *depot)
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
		bool is_listed = listers[i].list(depot);
		for (int tries = 1; tries < LISTING_TRIES && !is_listed; tries++) {
			read_globals(depot);
			is_listed = listers[i].list(depot);
		}
		depot->stores.is_unread[listers[i].kind] = !is_listed;
		if (!is_listed)
			bh_depot_problem(
				depot,
				"the %s were not read: they kept changing, or this build of "
				"the VM lays them out in a way that is not known",
				listers[i].what);
	}
	if (depot->stores.is_unread[BH_OF_TABLE])
		depot->stores.tables.count = 0;
}

// An empty list of resident pages means that the kernel has no page map. All that is mapped then
// counts, except that no block can have more than its mapping has. A heap is measured in other
// ways.
static void assume_residency(struct bh_depot *depot)
{
	const bh_mappings *mappings = depot->scene.mappings;
	int heaps = bh_allocator_index(depot, "eheap_alloc");
	bh_spans readable = {0};
	bh_spans absent = {0};
	BH_EACH(mapping, *mappings) {
		if (mapping->permissions[0] == 'r')
			BH_PUSH(readable, mapping->span);
	}
	BH_EACH(carrier, depot->claims.carriers) {
		struct bh_span span = carrier->span;
		const struct bh_mapping *mapping = bh_mappings_find(mappings, span.start);
		uint64_t most = bh_most_resident_in(mapping, span);
		if (carrier->is_single && carrier->allocator != heaps && most < span.size)
			BH_PUSH(absent, (struct bh_span){span.start + most, span.size - most});
	}
	bh_spans_merge(&readable);
	bh_residency_init(&depot->residency, &readable, &absent);
	free(readable.at);
	free(absent.at);
	depot->residency.is_assumed = true;
	depot->stores.caveat = "the node's kernel gives no page map, as under gVisor, so how much "
			       "of its free memory "
			       "is resident is unknown and counts as unexplained. What is in use "
			       "counts at its full "
			       "size";
}

struct bh_stores *bh_depot_create(struct bh_vm *vm, const struct bh_scene *scene)
{
	static const struct bh_stores_operations operations = {sweep, resident_bytes, account,
							       destroy};
	struct bh_depot *depot = bh_alloc(1, sizeof(*depot));
	*depot = (struct bh_depot){
		{&operations, .port_limit = vm->roots.port_limit,
		 .process_table_bytes = vm->roots.process_limit * SLOT_BYTES,
		 .port_table_bytes = vm->roots.port_limit * SLOT_BYTES,
		 .default_process_limit =
			 (uint64_t)1 << (vm->release->number < LARGER_DEFAULT_RELEASE ? 18 : 20)},
		vm,
		*scene,
		scene->memory,
		{scene->constants},
		bh_alloc(scene->jobs, sizeof(*depot->benches)),
	};
	for (unsigned i = 0; i < scene->jobs; i++)
		bh_bench_init(&depot->benches[i], depot, i);
	read_globals(depot);
	if (scene->resident) {
		bh_find_allocators(depot);
		bh_list_carriers(depot, &depot->claims, &depot->cached);
		if (scene->resident->count)
			bh_residency_init(&depot->residency, scene->resident, NULL);
		else
			assume_residency(depot);
		depot->lacks_room = !bh_claims_fit(&depot->claims);
		vm->claims = depot->lacks_room ? NULL : &depot->claims;
	}
	list_all(depot);
	return &depot->stores;
}
