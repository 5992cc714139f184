#include "source/live/save.h"

#include "erts/closure.h"
#include "erts/node.h"
#include "erts/stores/stores.h"
#include "source/capture/freeze.h"
#include "source/live/save_memory.h"
#include "source/snapshot/manifest.h"

#define WITH_FUNS_BYTES (64 * BH_KIB)
#define ALWAYS_PEEKED 10000
#define PEEK_INTERVAL 16

struct saver {
	struct bh_live_source *live;
	struct bh_capture *capture;
	struct bh_writer writer;
	struct bh_saved *saved;
	struct bh_closure *closure; // for one process
	bool is_late;
	bool is_large; // the process that is being saved
	struct bh_memory_saver memory;
	struct bh_map modules; // whose records are worth naming, to whether their funs are too
	BH_VEC(struct bh_site) functions; // whose variables are
	struct bh_map function_index;
};

struct bh_error *bh_add_json(struct bh_writer *writer, struct bh_unit_entry unit, json_t *json)
{
	BH_AUTO_FREE char *text = json_dumps(json, JSON_COMPACT);
	json_decref(json);
	if (!text)
		bh_out_of_memory(0);
	return bh_writer_add(writer, unit, text, strlen(text));
}

void bh_warn_of_tmpfs(struct bh_source *source, const struct bh_output *output)
{
	if (bh_output_is_in_memory(output))
		bh_source_warn(source,
			       "%s is in memory (tmpfs), so what is written there counts against "
			       "the machine's or the container's limit",
			       output->folder);
}

json_t *bh_begin_description(const struct bh_source *source, bool is_one_process)
{
	json_t *description = bh_facts_to_json(&source->facts, is_one_process);
	json_t *cookies = json_array();
	BH_EACH(cookie, source->node->cookies)
		json_array_append_new(cookies, json_integer((json_int_t)*cookie));
	json_object_set_new(description, "cookies", cookies);
	json_object_set_new(description, "unknown_cookies",
			    json_boolean(source->node->has_unknown_cookies));
	return description;
}

static struct bh_error *append_process(void *context, const void *bytes, size_t size)
{
	struct saver *saver = context;
	if (saver->closure)
		bh_closure_feed(saver->closure, bytes, size);
	return bh_writer_append(&saver->writer, bytes, size);
}

static void note_function(struct saver *saver, const struct bh_site *site, bool is_large)
{
	if (!site)
		return;
	*bh_map_at(&saver->modules, site->module) |= is_large;
	BH_INDEXED(saver->functions, &saver->function_index,
		   bh_mix(bh_mix(bh_mix(0, site->module), site->function), site->arity), *site);
}

// Which closures a heap has is not known here. Those of the code that it runs are the likeliest.
static struct bh_error *note_peeked(void *context, struct bh_taken *taken, unsigned worker)
{
	(void)worker;
	struct saver *saver = context;
	note_function(saver, taken->process.vitals.initial_call, saver->is_large);
	BH_EACH(frame, taken->process.frames)
		note_function(saver, frame->site, saver->is_large);
	return NULL;
}

// A copy that is only logged has no frames, so the process is looked at again. With very many
// processes, a small one is most likely like one seen before.
static struct bh_error *note_modules(struct saver *saver, const struct bh_vitals *vitals)
{
	uint64_t nth = saver->saved->process_count;
	saver->is_large = vitals->heap_bytes + bh_known(vitals->binary_bytes) >= WITH_FUNS_BYTES;
	note_function(saver, vitals->current, saver->is_large);
	if (nth > ALWAYS_PEEKED && nth % PEEK_INTERVAL && vitals->heap_bytes < BH_LARGE_HEAP)
		return NULL;
	return bh_capture_peek(saver->capture, vitals->handle, vitals->pid, note_peeked, saver);
}

static struct bh_error *save_process(void *context, struct bh_taken *taken, unsigned worker)
{
	(void)worker;
	struct saver *saver = context;
	const struct bh_vitals *vitals = &taken->process.vitals;
	struct bh_unit_entry unit = {
		BH_UNIT_PROCESS,  vitals->gap == BH_WHOLE ? BH_UNIT_EXACT : BH_UNIT_TORN,
		{vitals->handle}, vitals->pid,
		vitals->name,     taken->time_ns};
	saver->saved->process_count++;
	saver->is_late |= taken->is_late;
	bh_source_note_gap(&saver->live->source, vitals);
	if (vitals->gap == BH_GAP_SENSITIVE)
		bh_secrets_add(&saver->memory.secrets, vitals->handle);
	if (bh_has_terms(vitals)) {
		bh_writer_begin(&saver->writer, unit);
		BH_TRY(bh_copy_drain(&taken->copy, append_process, saver));
		bh_leave_out_heaps(&saver->memory, taken);
		BH_TRY(note_modules(saver, vitals));
	} else {
		unit.kind = BH_UNIT_SIZES;
		unit.state = BH_UNIT_UNREAD;
		BH_TRY(bh_add_json(&saver->writer, unit, bh_vitals_to_json(vitals)));
	}
	if (saver->closure)
		bh_closure_finish(saver->closure, &taken->reader);
	return NULL;
}

static struct bh_error *save_one(struct saver *saver, struct bh_listing listing)
{
	struct bh_capture *capture = saver->capture;
	struct bh_copy shared;
	struct bh_closure closure;
	bh_copy_init(&shared, capture->memory, &capture->allowance, capture->log_folder);
	struct bh_vm *vm = bh_vm_create(&capture->vm->profile, &capture->roots, &shared.memory);
	bh_closure_init(&closure, vm, &capture->live.mappings);
	saver->closure = &closure;
	capture->options.with_contents = true;
	struct bh_error *error =
		bh_capture_one(capture, listing.handle, listing.pid, save_process, saver);
	if (!error && !saver->saved->process_count)
		error = bh_error_create(BH_FAILED, "the process ended before it could be saved");
	if (!error && shared.is_broken)
		error = bh_error_create(BH_FAILED,
					"a literal was freed while it was being saved; try again");
	if (!error) {
		bh_writer_begin(&saver->writer, (struct bh_unit_entry){.kind = BH_UNIT_SHARED});
		error = bh_copy_drain(&shared, bh_writer_append, &saver->writer);
	}
	BH_EACH(module, closure.modules)
		bh_map_at(&saver->modules, *module);
	BH_EACH(function, closure.functions)
		note_function(saver, function, false);
	saver->closure = NULL;
	bh_closure_deinit(&closure);
	bh_vm_destroy(vm);
	bh_copy_deinit(&shared);
	return error;
}

// The VM links each table to the next, and pages are copied at different times. So one table that
// comes or goes meanwhile would hide the rest from a reader of the copy.
static void list_tables(struct bh_source *source, json_t *description)
{
	bh_source_close_stores(source);
	struct bh_error *error = bh_source_open_stores(source, false);
	if (!error && !source->stores->problems.count) {
		json_t *tables = json_array();
		BH_EACH(table, source->stores->tables)
			json_array_append_new(tables, json_integer((json_int_t)table->address));
		json_object_set_new(description, "tables", tables);
	}
	bh_error_destroy(error);
	bh_source_close_stores(source);
}

static struct bh_error *save_all(struct saver *saver, json_t *description)
{
	struct bh_capture *capture = saver->capture;
	struct bh_pages own = {0};
	BH_TRY(bh_capture_all(capture, 1, save_process, saver));
	// The VM clears neither what it frees nor what it hands out again.
	if (saver->memory.secrets.addresses.count) {
		BH_TRY(bh_source_open_stores(&saver->live->source, true));
		BH_TRY(bh_stores_leftovers(saver->live->source.stores,
					   &saver->memory.secrets.footprint));
		bh_spans_merge(&saver->memory.secrets.footprint);
	}
	struct bh_error *error = capture->image
					 ? NULL
					 : bh_pages_init_to_copy(&own, capture->live.pid,
								 capture->vm, &capture->executable,
								 capture->options.read_swapped);
	const struct bh_pages *pages = capture->image ? &capture->image->pages : &own;
	saver->live->source.facts.rss_bytes = pages->rss_bytes;
	saver->live->source.facts.host = bh_host_of(saver->live->capture.live.pid);
	if (!error)
		error = bh_save_memory(&saver->memory, pages);
	if (!error && !capture->image)
		list_tables(&saver->live->source, description);
	json_object_set_new(description, "mappings", bh_mappings_to_json(&pages->mappings));
	json_object_set_new(description, "threads", bh_threads_to_json(capture->live.pid));
	bh_pages_deinit(&own);
	return capture->image ? error : bh_capture_explain(capture, error);
}

// One module at a time, so that each file is read once.
static void describe_code(struct saver *saver, json_t *description)
{
	struct bh_node *node = &saver->capture->vm->node;
	json_t *records = json_object();
	for (size_t i = 0; i < saver->modules.capacity; i++) {
		struct bh_map_entry module = saver->modules.entries[i];
		json_t *found = node->record_names->list(node->record_names, module.key);
		if (found)
			json_object_set(records, bh_atom_text(node, module.key).at, found);
		BH_EACH(function, saver->functions) {
			if (function->module == module.key)
				node->code_names->save_function(node->code_names, function,
								description);
		}
		if (module.key && module.value)
			node->code_names->save_funs(node->code_names, module.key, description);
	}
	json_object_set_new(description, "records", records);
}

static void describe(struct saver *saver, json_t *description)
{
	struct bh_capture *capture = saver->capture;
	describe_code(saver, description);
	BH_AUTO_FREE char *hash = bh_executable_hash(&capture->executable);
	json_object_update_new(
		description,
		json_pack("{s:o, s:o, s:{s:s, s:s, s:I, s:I}}", "profile",
			  bh_profile_to_json(&capture->vm->profile), "roots",
			  bh_roots_to_json(&capture->roots), "executable", "architecture",
			  bh_architecture_of(capture->version.processor)->name, "xxh3_128", hash,
			  "data_start", (json_int_t)capture->executable.data.start, "data_size",
			  (json_int_t)capture->executable.data.size));
}

static struct bh_error *save(struct saver *saver, const struct bh_listing *only, const char *path)
{
	struct bh_source *source = &saver->live->source;
	BH_TRY(bh_writer_init(&saver->writer, path, BH_MEMORY_VERSION, source->options.jobs));
	bh_warn_of_tmpfs(source, &saver->writer.output);
	saver->capture->log_folder = saver->writer.output.folder;
	json_auto_t *description = json_object();
	BH_TRY(only ? save_one(saver, *only) : save_all(saver, description));
	bh_live_note_capture(saver->live, only && !saver->is_late);
	describe(saver, description);
	json_object_update_new(description, bh_begin_description(source, only));
	BH_TRY(bh_add_json(&saver->writer, (struct bh_unit_entry){.kind = BH_UNIT_NODE},
			   json_incref(description)));
	return bh_writer_commit(&saver->writer);
}

struct bh_error *bh_save(struct bh_source *source, const struct bh_listing *only, const char *path,
			 struct bh_saved *saved)
{
	*saved = (struct bh_saved){0};
	struct bh_live_source *live = bh_live_source_of(source);
	struct saver saver = {.live = live,
			      .capture = &live->capture,
			      .saved = saved,
			      .memory = {.live = live,
					 .writer = &saver.writer,
					 .secrets = {.capture = &live->capture}}};
	struct bh_error *error = save(&saver, only, path);
	saved->copied_bytes = saver.writer.stream_bytes;
	saved->file_bytes = saver.writer.output.size_bytes;
	live->capture.log_folder = NULL;
	bh_writer_deinit(&saver.writer);
	bh_memory_saver_deinit(&saver.memory);
	bh_map_deinit(&saver.modules);
	bh_map_deinit(&saver.function_index);
	free(saver.functions.at);
	return error;
}
