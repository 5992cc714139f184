#include "source/snapshot/source.h"

#include "base/budget.h"
#include "base/parallel.h"
#include "erts/node.h"
#include "erts/reader.h"
#include "erts/stores/stores.h"
#include "os/unit.h"
#include "source/debug_info.h"
#include "source/redacted/open.h"
#include "source/snapshot/manifest.h"
#include "term/syntax.h"

#define BATCH_SIZE 256
#define LARGEST_JSON (64 * BH_MIB)
#define LARGEST_RESIDENT BH_GIB
#define CURSOR_SLOTS 2
#define MOST_COOKIES 16384

struct stored {
	struct bh_source source;
	struct bh_snapshot snapshot;
	struct bh_redacted *redacted; // if it is redacted; and if not:
	struct bh_vm *vm;
	struct bh_debug_info debug_info;
	char *shared_bytes;
	struct bh_unit shared;
	struct bh_stream_cursor *cursors; // one for each job
	bh_words processes;               // indexes of units
	struct bh_span data;              // the program's
	bh_mappings mappings;
	bh_spans resident;
	bh_words tables; // their addresses, if the snapshot lists them
};

static struct stored *stored_of(struct bh_source *source)
{
	return BH_CONTAINER(source, struct stored, source);
}

static struct bh_error *read_json(struct stored *stored, unsigned worker,
				  const struct bh_unit_entry *unit, json_t **json)
{
	*json = NULL;
	if (unit->size <= LARGEST_JSON) {
		BH_AUTO_FREE char *text = bh_alloc(unit->size, 1);
		BH_TRY(bh_snapshot_read(&stored->snapshot, &stored->cursors[worker], unit->offset,
					unit->size, text));
		*json = json_loadb(text, unit->size, 0, NULL);
	}
	return json_is_object(*json)
		       ? NULL
		       : bh_error_create(BH_CORRUPT, "the snapshot's description is malformed");
}

static bool replay(struct stored *stored, const struct bh_unit_entry *entry, struct bh_unit *unit,
		   struct bh_process *process)
{
	struct bh_vm *vm = stored->vm;
	const void *header = NULL;
	if (!unit->memory.keep(&unit->memory, entry->address, vm->profile.process_size, &header))
		return false;
	struct bh_reader reader = {.vm = vm,
				   .header = {.vm = vm, .address = entry->address, .bytes = header},
				   .memory = &unit->memory,
				   .depth = BH_READ_ALL,
				   .with_contents = stored->source.is_one_process,
				   .is_tolerant = entry->state == BH_UNIT_TORN,
				   .process = process};
	struct bh_error *error = bh_read_process(&reader);
	bh_error_destroy(error);
	if (!error && entry->state == BH_UNIT_TORN && bh_has_terms(&process->vitals)) {
		process->vitals.gap = BH_GAP_PARTIAL;
		process->vitals.memory_bytes = BH_UNKNOWN;
	}
	return !error;
}

static struct bh_error *visit_unit(struct stored *stored, uint64_t index, unsigned worker,
				   bh_visit *visit, void *context)
{
	if (stored->redacted)
		return bh_redacted_visit(stored->redacted, index, worker, visit, context);
	const struct bh_unit_entry *entry = &stored->snapshot.units.at[index];
	bool fits = entry->kind == BH_UNIT_PROCESS &&
		    bh_unit_memory_needed(entry) <= stored->source.options.max_memory_bytes &&
		    bh_budget_fits(bh_unit_memory_needed(entry));
	char *bytes = fits ? bh_bulk_create(entry->size) : NULL;
	struct bh_unit unit = {0};
	struct bh_process process;
	bh_process_init(&process, &stored->vm->node);
	json_auto_t *json = NULL;
	struct bh_error *error = NULL;
	if (entry->kind == BH_UNIT_SIZES) {
		error = read_json(stored, worker, entry, &json);
		error = error ? error : bh_vitals_from_json(json, stored->vm, &process.vitals);
	} else if (fits) {
		error = bh_snapshot_read(&stored->snapshot, &stored->cursors[worker], entry->offset,
					 entry->size, bytes);
		error = error ? error : bh_unit_init(&unit, bytes, entry->size);
	}
	if (!error && entry->kind == BH_UNIT_PROCESS &&
	    !(fits && replay(stored, entry, &unit, &process))) {
		bh_process_deinit(&process);
		bh_vitals_unknown(&process.vitals, fits ? BH_GAP_DAMAGED : BH_GAP_TOO_LARGE);
		process.vitals.heap_bytes = BH_UNKNOWN;
	}
	process.vitals.pid = entry->pid;
	process.vitals.name = entry->name;
	process.vitals.handle = index;
	error = error ? error : visit(context, &process, worker);
	bh_process_deinit(&process);
	bh_unit_deinit(&unit);
	bh_bulk_destroy(bytes, fits ? entry->size : 0);
	return error;
}

struct sweep {
	struct stored *stored;
	bh_visit *visit;
	void *context;
	bh_words indexes;
	size_t batch_size;
	atomic_uint_fast64_t done;
};

static struct bh_error *visit_batch(void *context, size_t batch, unsigned worker)
{
	struct sweep *sweep = context;
	struct bh_observer *observer = sweep->stored->source.options.observer;
	size_t start = batch * sweep->batch_size;
	size_t end = bh_min(start + sweep->batch_size, sweep->indexes.count);
	for (size_t i = start; i < end; i++)
		BH_TRY(visit_unit(sweep->stored, sweep->indexes.at[i], worker, sweep->visit,
				  sweep->context));
	uint64_t done = atomic_fetch_add(&sweep->done, end - start) + end - start;
	observer->progress(observer, "reading processes", done, sweep->stored->processes.count);
	return NULL;
}

// Small units go in batches, large ones singly, and those that would not fit side by side, alone.
static struct bh_error *sweep(struct bh_source *source, bh_visit *visit, void *context)
{
	struct sweep sweep = {.stored = stored_of(source), .visit = visit, .context = context};
	uint64_t share = bh_min(source->options.max_memory_bytes, bh_budget_room() / 2) /
			 source->options.jobs;
	struct bh_error *error = NULL;
	for (int round = 0; round < 3 && !error; round++) {
		sweep.indexes.count = 0;
		sweep.batch_size = round ? 1 : BATCH_SIZE;
		BH_EACH(index, sweep.stored->processes) {
			uint64_t needed =
				bh_unit_memory_needed(&sweep.stored->snapshot.units.at[*index]);
			if (round == (needed > share ? 2 : needed > BH_MIB))
				BH_PUSH(sweep.indexes, *index);
		}
		error = bh_parallel(round < 2 ? source->options.jobs : 1,
				    bh_round_up(sweep.indexes.count, sweep.batch_size) /
					    sweep.batch_size,
				    visit_batch, &sweep);
	}
	free(sweep.indexes.at);
	return error;
}

static struct bh_error *list(struct bh_source *source, bh_listings *listings)
{
	struct stored *stored = stored_of(source);
	BH_EACH(index, stored->processes) {
		const struct bh_unit_entry *unit = &stored->snapshot.units.at[*index];
		bh_listings_add(listings, (struct bh_listing){.pid = unit->pid,
							      .name = unit->name,
							      .handle = *index});
	}
	return NULL;
}

static struct bh_error *load(struct bh_source *source, struct bh_listing listing, bool is_peek,
			     bh_visit *visit, void *context)
{
	(void)is_peek;
	return visit_unit(stored_of(source), listing.handle, 0, visit, context);
}

static void destroy(struct bh_source *source)
{
	struct stored *stored = stored_of(source);
	for (unsigned i = 0; i < source->options.jobs; i++)
		bh_stream_cursor_deinit(&stored->cursors[i]);
	free(stored->cursors);
	bh_debug_info_deinit(&stored->debug_info);
	bh_redacted_destroy(stored->redacted);
	bh_vm_destroy(stored->vm);
	bh_unit_deinit(&stored->shared);
	free(stored->shared_bytes);
	free(stored->processes.at);
	free(stored->tables.at);
	bh_mappings_deinit(&stored->mappings);
	free(stored->resident.at);
	bh_snapshot_deinit(&stored->snapshot);
	free(stored);
}

static struct bh_error *read_resident(struct stored *stored)
{
	BH_EACH(unit, stored->snapshot.units) {
		size_t count = unit->size / sizeof(struct bh_span);
		if (unit->kind != BH_UNIT_RESIDENT || unit->size > LARGEST_RESIDENT)
			continue;
		if (!count) // its kernel had no page map
			return NULL;
		BH_RESERVE(stored->resident, count);
		BH_TRY(bh_snapshot_read(&stored->snapshot, stored->cursors, unit->offset,
					count * sizeof(struct bh_span), stored->resident.at));
		stored->resident.count = count;
		BH_EACH(span, stored->resident) {
			if ((span->start | span->size) >> 56)
				return bh_error_create(
					BH_CORRUPT,
					"the snapshot's list of resident pages is malformed");
		}
		bh_spans_merge(&stored->resident);
		return NULL;
	}
	return bh_error_create(BH_CORRUPT, "the snapshot has no list of resident pages");
}

static struct bh_error *open_stores(struct bh_source *source, bool with_blocks)
{
	struct stored *stored = stored_of(source);
	if (stored->redacted) {
		source->stores = bh_redacted_stores(stored->redacted);
		return NULL;
	}
	if (with_blocks)
		BH_TRY(read_resident(stored));
	struct bh_memory *memory = &stored->snapshot.memory;
	source->stores = bh_stores_create(
		stored->vm,
		&(struct bh_store_input){.memory = memory,
					 .constants = memory,
					 .data = stored->data,
					 .mappings = &stored->mappings,
					 .resident = with_blocks ? &stored->resident : NULL,
					 .rss_bytes = bh_known(source->facts.rss_bytes),
					 .is_one_instant = source->facts.is_consistent,
					 .jobs = source->options.jobs,
					 .max_memory_bytes = source->options.max_memory_bytes,
					 .observer = source->options.observer,
					 .tables = stored->tables.count ? &stored->tables : NULL});
	return NULL;
}

static const struct bh_source_operations operations = {.kind = BH_SNAPSHOT,
						       .sweep = sweep,
						       .list = list,
						       .load = load,
						       .destroy = destroy,
						       .open_stores = open_stores};

static struct bh_error *read_shared(struct stored *stored, const struct bh_unit_entry *unit)
{
	if (unit->size > stored->source.options.max_memory_bytes)
		return bh_error_create(BH_TOO_LARGE,
				       "its literals take %s, which is over --max-memory",
				       bh_show_size(unit->size).text);
	stored->shared_bytes = bh_alloc(unit->size, 1);
	BH_TRY(bh_snapshot_read(&stored->snapshot, stored->cursors, unit->offset, unit->size,
				stored->shared_bytes));
	BH_TRY(bh_unit_init(&stored->shared, stored->shared_bytes, unit->size));
	stored->shared.is_shared = true;
	return NULL;
}

static struct bh_error *open_vm(struct stored *stored, const json_t *json)
{
	struct bh_profile profile;
	struct bh_roots roots;
	BH_TRY(bh_profile_from_json(json_object_get(json, "profile"), &profile));
	BH_TRY(bh_roots_from_json(json_object_get(json, "roots"), &roots));
	stored->vm = bh_vm_create(&profile, &roots,
				  stored->shared_bytes ? &stored->shared.memory
						       : &stored->snapshot.memory);
	stored->source.node = &stored->vm->node;
	const json_t *executable = json_object_get(json, "executable");
	stored->data = (struct bh_span){
		(uint64_t)json_integer_value(json_object_get(executable, "data_start")),
		(uint64_t)json_integer_value(json_object_get(executable, "data_size"))};
	bh_mappings_from_json(json_object_get(json, "mappings"), &stored->mappings);
	const json_t *tables = json_object_get(json, "tables");
	for (size_t i = 0; i < json_array_size(tables); i++)
		BH_PUSH(stored->tables, (bh_addr)json_integer_value(json_array_get(tables, i)));
	return NULL;
}

static struct bh_error *open_redacted(struct stored *stored, const json_t *json)
{
	struct bh_source *source = &stored->source;
	BH_TRY(bh_redacted_create(
		&(struct bh_redacted_file){
			.snapshot = &stored->snapshot,
			.cursors = stored->cursors,
			.jobs = source->options.jobs,
			.max_memory_bytes = bh_max(source->options.max_memory_bytes, BH_MIB)},
		json, &stored->redacted));
	source->node = &stored->redacted->node;
	source->crash = stored->redacted->has_crash ? &stored->redacted->lists.crash : NULL;
	source->facts.is_redacted = true;
	source->facts.total_bytes =
		(uint64_t)json_integer_value(json_object_get(json, "total_bytes"));
	source->has_losses = json_is_true(json_object_get(json, "has_losses"));
	bh_strings_from_json(json_object_get(json, "warnings"), &source->warnings);
	return NULL;
}

static struct bh_error *read_node(struct stored *stored, const struct bh_unit_entry *unit)
{
	json_auto_t *json = NULL;
	BH_TRY(read_json(stored, 0, unit, &json));
	bh_facts_from_json(json, &stored->source.facts);
	stored->source.is_one_process = json_is_true(json_object_get(json, "one_process"));
	BH_TRY((stored->snapshot.version == BH_REDACTED_VERSION ? open_redacted : open_vm)(stored,
											   json));
	struct bh_node *node = stored->source.node;
	bh_debug_info_init(&stored->debug_info, &stored->source, stored->vm, json);
	// A whole node is searched again, and a redacted one has lost what would be hidden.
	node->has_unknown_cookies = json_is_true(json_object_get(json, "unknown_cookies")) &&
				    stored->source.is_one_process && !stored->redacted;
	const json_t *cookies = json_object_get(json, "cookies");
	for (size_t i = 0; i < bh_min(json_array_size(cookies), MOST_COOKIES); i++)
		BH_PUSH(node->cookies, (bh_term)json_integer_value(json_array_get(cookies, i)));
	return NULL;
}

static bool holds_process(const struct bh_snapshot *snapshot, const struct bh_unit_entry *unit)
{
	return snapshot->version == BH_REDACTED_VERSION
		       ? unit->kind == BH_UNIT_REDACTED
		       : unit->kind == BH_UNIT_PROCESS || unit->kind == BH_UNIT_SIZES;
}

struct bh_error *bh_stored_open(int fd, const struct bh_options *options, struct bh_source **source)
{
	struct stored *stored = bh_alloc(1, sizeof(*stored));
	*source = bh_source_init(&stored->source, &operations, options);
	stored->cursors = bh_alloc(options->jobs, sizeof(*stored->cursors));
	for (unsigned i = 0; i < options->jobs; i++)
		bh_stream_cursor_init(&stored->cursors[i], CURSOR_SLOTS);
	BH_TRY(bh_snapshot_init(&stored->snapshot, fd,
				bh_min(options->max_memory_bytes, bh_budget_room())));
	const struct bh_unit_entry *node = NULL;
	BH_EACH(unit, stored->snapshot.units) {
		if (unit->kind == BH_UNIT_NODE)
			node = unit;
		else if (unit->kind == BH_UNIT_SHARED && !stored->shared_bytes)
			BH_TRY(read_shared(stored, unit));
		else if (holds_process(&stored->snapshot, unit))
			BH_PUSH(stored->processes, (uint64_t)(unit - stored->snapshot.units.at));
	}
	return node ? read_node(stored, node)
		    : bh_error_create(BH_CORRUPT, "the snapshot has no description");
}
