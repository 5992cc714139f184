#include "redact/redact.h"

#include "graph/state.h"
#include "redact/description.h"
#include "redact/literals.h"
#include "redact/process.h"

#define LITERAL_UNIT_BYTES BH_MIB
#define LARGEST_KEPT BH_MIB // of a thread's buffer, between two units

struct redactor {
	struct bh_source *source;
	struct bh_stores *stores; // NULL for one process
	struct bh_saved *saved;
	struct bh_key key;
	struct bh_symbol_table symbols;
	struct bh_literals literals;
	struct bh_term_writer *writers; // one for each job
	// The VM lists persistent terms by the hashes of their keys. These are their new indexes.
	bh_words term_indexes;
	struct bh_usage usage;

	pthread_mutex_t lock;
	struct bh_writer file;
	struct bh_map modules; // that states belong to
	uint64_t table_bytes, all_table_bytes;
};

static struct bh_owner stored_owner(const struct redactor *redactor, struct bh_owner owner)
{
	if (owner.kind == BH_OF_PERSISTENT_TERM)
		owner.id = redactor->term_indexes.at[owner.id];
	return owner;
}

static void count_unit(struct redactor *redactor, const struct bh_process *process,
		       const bh_states *states)
{
	struct bh_observer *observer = bh_source_options(redactor->source)->observer;
	BH_EACH(state, *states)
		*bh_map_at(&redactor->modules, state->module) = true;
	redactor->saved->process_count += process->owner.kind == BH_OF_PROCESS;
	if (process->owner.kind == BH_OF_TABLE)
		observer->progress(observer, "reading tables",
				   redactor->table_bytes += process->area_words * BH_WORD,
				   redactor->all_table_bytes);
}

static struct bh_error *save_unit(void *context, struct bh_process *process, unsigned worker)
{
	struct redactor *redactor = context;
	struct bh_term_writer *writer = &redactor->writers[worker];
	bh_states states = {0};
	if (bh_has_terms(&process->vitals))
		bh_find_states(process, (struct bh_style){0}, &states);
	bh_put_process(writer, process, redactor->stores);
	struct bh_unit_entry unit = {BH_UNIT_REDACTED + process->owner.kind,
				     .size_words = writer->position,
				     .pid = process->owner.kind == BH_OF_PROCESS
						    ? process->vitals.pid
						    : stored_owner(redactor, process->owner).id,
				     .name = bh_note_name(&writer->notes, process->vitals.name)};
	pthread_mutex_lock(&redactor->lock);
	count_unit(redactor, process, &states);
	struct bh_error *error =
		bh_writer_add(&redactor->file, unit, writer->out.at, writer->out.count);
	if (!error)
		error = bh_literals_save(&redactor->literals, &redactor->file, LITERAL_UNIT_BYTES);
	pthread_mutex_unlock(&redactor->lock);
	writer->out.count = 0;
	if (writer->out.capacity > LARGEST_KEPT)
		bh_text_deinit(&writer->out);
	BH_EACH(state, states)
		free(state->path);
	free(states.at);
	return error;
}

static void list_owners(struct redactor *redactor, bh_owners *owners)
{
	const struct bh_stores *stores = redactor->stores;
	BH_AUTO_FREE uint64_t *terms = bh_key_order(&redactor->key, 0, stores->terms.count);
	BH_RESERVE(redactor->term_indexes, stores->terms.count);
	for (size_t i = 0; i < stores->terms.count; i++)
		redactor->term_indexes.at[terms[i]] = i;
	for (struct bh_owner owner = {BH_OF_TABLE}; owner.kind < BH_OF_VM; owner.kind++) {
		for (size_t i = 0; i < bh_owner_count(stores, owner.kind); i++) {
			owner.id = owner.kind == BH_OF_PERSISTENT_TERM ? terms[i] : i;
			BH_PUSH(*owners, owner);
		}
	}
	BH_EACH(table, stores->tables)
		redactor->all_table_bytes += table->memory_bytes;
}

// In the same order as bh_reading_init.
static struct bh_error *save_all(struct redactor *redactor)
{
	struct bh_source *source = redactor->source;
	BH_TRY(bh_source_open_stores(source, true));
	redactor->stores = bh_source_stores(source);
	BH_TRY(bh_source_visit(source, NULL, save_unit, redactor));
	bh_owners owners = {0};
	list_owners(redactor, &owners);
	struct bh_error *error = bh_source_visit(source, &owners, save_unit, redactor);
	free(owners.at);
	BH_TRY(error);
	BH_TRY(bh_source_measure(source, &redactor->usage));
	BH_EACH(pin, redactor->usage.pins)
		pin->owner = stored_owner(redactor, pin->owner);
	return NULL;
}

static struct bh_error *save_one(struct redactor *redactor, const struct bh_listing *only)
{
	struct bh_source *source = redactor->source;
	struct bh_listing sole;
	if (!only)
		BH_TRY(bh_source_find(source, NULL, &sole));
	return bh_source_load(source, only ? *only : sole, save_unit, redactor);
}

static struct bh_error *describe(struct redactor *redactor)
{
	struct bh_lists lists = {.usage = redactor->usage};
	if (redactor->stores)
		lists.stores = *redactor->stores;
	BH_AUTO_FREE struct bh_persistent_term *terms =
		bh_alloc(lists.stores.terms.count, sizeof(*terms));
	for (size_t i = 0; i < lists.stores.terms.count; i++)
		terms[redactor->term_indexes.at[i]] = lists.stores.terms.at[i];
	lists.stores.terms.at = terms;
	return bh_describe_node(&redactor->file, redactor->source, &redactor->writers->notes,
				&lists, &redactor->modules, !redactor->stores);
}

static struct bh_error *save(struct redactor *redactor, const struct bh_listing *only,
			     const char *path)
{
	struct bh_source *source = redactor->source;
	BH_TRY(bh_writer_init(&redactor->file, path, BH_REDACTED_VERSION,
			      bh_source_options(source)->jobs));
	BH_TRY(bh_key_init(&redactor->key));
	BH_TRY(only || !bh_source_has(source, BH_HAS_NODE) ? save_one(redactor, only)
							   : save_all(redactor));
	BH_TRY(bh_literals_save(&redactor->literals, &redactor->file, 1));
	BH_TRY(describe(redactor));
	BH_TRY(bh_writer_commit(&redactor->file));
	bh_warn_of_tmpfs(source, &redactor->file.output);
	return NULL;
}

struct bh_error *bh_redact(struct bh_source *source, const struct bh_listing *only,
			   const char *path, struct bh_saved *saved)
{
	*saved = (struct bh_saved){0};
	if (bh_source_facts(source)->is_redacted)
		return bh_error_create(BH_FAILED, "%s is redacted already",
				       bh_source_argument(source));
	unsigned jobs = bh_source_options(source)->jobs;
	struct redactor redactor = {.source = source,
				    .saved = saved,
				    .symbols = {.node = bh_source_node(source),
						.key = &redactor.key,
						.lock = PTHREAD_MUTEX_INITIALIZER},
				    .writers = bh_alloc(jobs, sizeof(*redactor.writers)),
				    .lock = PTHREAD_MUTEX_INITIALIZER};
	bh_literals_init(&redactor.literals, &redactor.symbols,
			 bh_source_has(source, BH_HAS_STORED_TERMS));
	for (unsigned i = 0; i < jobs; i++)
		redactor.writers[i] = (struct bh_term_writer){
			.notes = {&redactor.symbols},
			.place_literal = bh_place_literal,
			.literals = &redactor.literals,
			.is_from_text = !bh_source_has(source, BH_HAS_HEAPS)};
	struct bh_error *error = save(&redactor, only, path);
	saved->copied_bytes = redactor.file.stream_bytes;
	saved->file_bytes = redactor.file.output.size_bytes;
	bh_writer_deinit(&redactor.file);
	for (unsigned i = 0; i < jobs; i++)
		bh_term_writer_deinit(&redactor.writers[i]);
	free(redactor.writers);
	free(redactor.term_indexes.at);
	bh_literals_deinit(&redactor.literals);
	bh_symbol_table_deinit(&redactor.symbols);
	bh_usage_deinit(&redactor.usage);
	bh_map_deinit(&redactor.modules);
	bh_key_deinit(&redactor.key);
	return error;
}
