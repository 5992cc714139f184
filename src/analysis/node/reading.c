#include "analysis/node/reading.h"

#include "analysis/node/mnesia.h"
#include "base/clock.h"

#include <stdatomic.h>

struct pass {
	struct bh_reading *reading;
	struct bh_contents **contents;         // by the index of the table
	atomic_bool *is_faulty;                // likewise
	uint64_t (*heaps)[BH_LINES + BH_WORD]; // for each job, and a cache line apart
	bool is_again;
	struct bh_map owner_names; // of the tables, by pid; the jobs add no key
	struct bh_map port_owners;
	atomic_uint_fast64_t done_bytes;
	uint64_t total_bytes;
};

static void place_in_node(void *context, struct bh_marks *marks, struct bh_process_row *row,
			  unsigned worker)
{
	struct pass *pass = context;
	struct bh_reading *reading = pass->reading;
	uint64_t resident =
		bh_divide_heaps(reading->stores, marks->process, row, pass->heaps[worker]);
	if (bh_source_has(reading->source, BH_HAS_BLOCKS))
		row->absent_bytes = bh_less(row->spare_bytes, resident);
	row->unclaimed_bytes = bh_whole_size(row);
	bool wastes_none = bh_binaries_add(&reading->binaries, marks, worker);
	row->is_minor = row->is_minor && wastes_none && !marks->process->resources.count &&
			!bh_map_get(&pass->owner_names, row->vitals.pid) &&
			!bh_map_get(&pass->port_owners, row->vitals.pid);
}

static void add_process(void *context, struct bh_marks *marks, const struct bh_process_row *row,
			unsigned worker)
{
	struct pass *pass = context;
	struct bh_reading *reading = pass->reading;
	// Its row may not be kept.
	if (row->vitals.name && bh_map_get(&pass->owner_names, row->vitals.pid))
		bh_map_probe(&pass->owner_names, row->vitals.pid)->value = row->vitals.name;
	bh_summaries_add(&reading->summaries, marks->process, marks);
	if (reading->plan.processes.also)
		reading->plan.processes.also(reading->plan.processes.context, marks, row, worker);
}

static void follow_crowds(void *context, const struct bh_map *ids, unsigned worker)
{
	struct pass *pass = context;
	bh_binaries_rename(&pass->reading->binaries, ids, worker);
}

static struct bh_error *add_part(void *context, struct bh_process *part, unsigned worker)
{
	struct pass *pass = context;
	struct bh_reading *reading = pass->reading;
	struct bh_observer *observer = bh_source_options(reading->source)->observer;
	bool is_table = part->owner.kind == BH_OF_TABLE;
	struct bh_contents *contents = is_table ? pass->contents[part->owner.id] : NULL;
	if (!pass->is_again)
		bh_summaries_add(&reading->summaries, part, NULL);
	if (is_table)
		observer->progress(observer, "reading tables",
				   atomic_fetch_add(&pass->done_bytes, part->area_words * BH_WORD),
				   pass->total_bytes);
	bool is_watched = is_table && reading->plan.also_rows && !pass->is_again;
	if (!contents && !is_watched && !part->binaries.count)
		return NULL;
	struct bh_marks marks;
	bh_marks_init(&marks, part);
	if (!pass->is_again)
		bh_binaries_add(&reading->binaries, &marks, worker);
	if (is_watched)
		reading->plan.also_rows(reading->plan.processes.context, &marks);
	bool is_sound = !contents || bh_contents_add(contents, &marks);
	if (is_table && (!is_sound || bh_has_faults(&marks)))
		pass->is_faulty[part->owner.id] = true;
	bh_marks_deinit(&marks);
	return NULL;
}

static void begin_pass(struct pass *pass, struct bh_reading *reading)
{
	size_t count = reading->stores->tables.count;
	*pass = (struct pass){
		.reading = reading,
		.contents = bh_alloc(count, sizeof(struct bh_contents *)),
		.is_faulty = bh_alloc(count, sizeof(*pass->is_faulty)),
		.heaps = bh_alloc(bh_source_options(reading->source)->jobs, sizeof(*pass->heaps))};
}

static void end_pass(struct pass *pass)
{
	free(pass->contents);
	bh_map_deinit(&pass->owner_names);
	bh_map_deinit(&pass->port_owners);
	free((void *)pass->is_faulty);
	free((void *)pass->heaps);
}

// As `ets:info` gives its name or its id, in either syntax.
static bool is_table_named(struct bh_node *node, const struct bh_ets *table, const char *name)
{
	struct bh_bytes own = bh_atom_text(node, table->name);
	BH_AUTO_FREE char *as_module = bh_format("Elixir.%s", name);
	const char *numbers = bh_starts_with(name, "#Ref") ? strchr(name, '<') : NULL;
	return bh_bytes_are(own, name) || bh_bytes_are(own, as_module) ||
	       (*name == ':' && bh_bytes_are(own, name + 1)) ||
	       (numbers && strstr(table->id, numbers));
}

struct bh_error *bh_choose_table(struct bh_source *source, const char *name, size_t *chosen)
{
	const struct bh_stores *stores = bh_source_stores(source);
	size_t count = 0;
	for (size_t i = 0; i < stores->tables.count; i++) {
		if (is_table_named(bh_source_node(source), &stores->tables.at[i], name) &&
		    (!count++ ||
		     stores->tables.at[i].memory_bytes > stores->tables.at[*chosen].memory_bytes))
			*chosen = i;
	}
	if (count > 1)
		bh_source_warn(source,
			       "%s tables are named %s, and this is the largest; an id, such as "
			       "'%s', chooses one",
			       bh_show_count(count).text, name, stores->tables.at[*chosen].id);
	return count ? NULL
		     : bh_error_hint(bh_error_create(BH_FAILED, "no table is named %s", name),
				     "Without a name, `beamheap ets` lists them.");
}

static void add_owners(bh_owners *owners, enum bh_owner_kind kind, size_t count)
{
	for (size_t i = 0; i < count; i++)
		BH_PUSH(*owners, (struct bh_owner){kind, i});
}

static struct bh_error *list_owners(struct pass *pass, bh_owners *owners)
{
	struct bh_reading *reading = pass->reading;
	const struct bh_reading_plan *plan = &reading->plan;
	const struct bh_stores *stores = reading->stores;
	size_t chosen = 0;
	if (plan->table)
		BH_TRY(bh_choose_table(reading->source, plan->table, &chosen));
	for (size_t i = 0; i < stores->tables.count; i++) {
		const struct bh_ets *table = &stores->tables.at[i];
		if (plan->table && i != chosen)
			continue;
		BH_PUSH(*owners, (struct bh_owner){BH_OF_TABLE, i});
		*bh_map_at(&pass->owner_names, table->owner) = BH_NIL_TERM;
		pass->total_bytes += table->memory_bytes;
		if (plan->table || table->memory_bytes >= plan->processes.detail_bytes)
			pass->contents[i] = bh_contents_create(table, &plan->processes.view);
		if (plan->table && plan->only_tables && plan->processes.view.is_for_people)
			bh_find_mnesia_attributes(reading->source, table,
						  plan->processes.view.style,
						  &pass->contents[i]->attributes);
	}
	if (plan->only_tables)
		return NULL;
	for (size_t i = 0; plan->processes.minor_bytes && i < stores->ports.count; i++)
		*bh_map_at(&pass->port_owners, stores->ports.at[i].owner) = true;
	add_owners(owners, BH_OF_TIMERS, 1);
	add_owners(owners, BH_OF_PERSISTENT_TERM, stores->terms.count);
	add_owners(owners, BH_OF_PORT, stores->ports.count);
	add_owners(owners, BH_OF_CONNECTION, stores->connections.count);
	add_owners(owners, BH_OF_MODULE, stores->modules.count);
	return NULL;
}

static void list_tables(struct pass *pass, const bh_owners *owners)
{
	struct bh_reading *reading = pass->reading;
	BH_EACH(owner, *owners) {
		if (owner->kind != BH_OF_TABLE)
			continue;
		const struct bh_binary_sum *binaries = bh_binaries_of(&reading->binaries, *owner);
		struct bh_table_row row = {.ets = reading->stores->tables.at[owner->id],
					   .index = owner->id,
					   .binary_bytes = binaries->referred_bytes,
					   .contents = pass->contents[owner->id]};
		row.ets.is_estimate |= pass->is_faulty[owner->id];
		row.total_bytes = row.ets.memory_bytes + row.binary_bytes;
		row.unclaimed_bytes = row.ets.memory_bytes + binaries->live_bytes;
		if (!bh_source_has(reading->source, BH_HAS_STORED_TERMS))
			row.binary_bytes = BH_UNKNOWN;
		if (row.contents)
			bh_contents_finish(row.contents);
		BH_PUSH(reading->tables, row);
	}
	BH_SORT_DOWN(reading->tables, total_bytes);
}

static struct bh_error *name_owners(struct pass *pass)
{
	struct bh_reading *reading = pass->reading;
	struct bh_map *names = &pass->owner_names;
	struct bh_source *source = reading->source;
	bh_listings listings = {.keeps = bh_is_named};
	struct bh_error *error =
		reading->plan.only_tables ? bh_source_list(source, &listings) : NULL;
	BH_EACH(listing, listings)
		*bh_map_at(names, listing->pid) = listing->name;
	BH_EACH(row, reading->processes.rows) {
		if (row->vitals.name)
			*bh_map_at(names, row->vitals.pid) = row->vitals.name;
	}
	BH_EACH(table, reading->tables) {
		bh_term name = bh_map_get(names, table->ets.owner);
		table->owner_name = bh_is_atom(name) ? name : BH_NONE;
	}
	free(listings.at);
	return error;
}

static void give_binaries_to(struct bh_reading *reading, struct bh_process_row *row)
{
	if (!bh_known(row->vitals.binary_bytes) || !bh_has_terms(&row->vitals))
		return;
	row->binaries = bh_binaries_of(&reading->binaries,
				       (struct bh_owner){BH_OF_PROCESS, row->vitals.pid});
	row->own_binary_bytes = row->binaries->live_bytes;
	row->backlog_binary_bytes = row->binaries->queued_bytes;
	row->unclaimed_bytes = bh_whole_size(row);
}

// Alone, a process knows only which binaries nothing else refers to at all.
static void give_binaries(struct bh_reading *reading)
{
	struct bh_crowds *crowds = &reading->processes.crowds;
	BH_EACH_ROW(row, &reading->processes)
		give_binaries_to(reading, row);
	BH_EACH(minor, reading->processes.minors) {
		const struct bh_binary_sum *sum = bh_binaries_of(
			&reading->binaries, (struct bh_owner){BH_OF_PROCESS, minor->pid});
		struct bh_process_row *crowd =
			&crowds->rows.at[bh_map_get(&crowds->index, minor->crowd) - 1];
		crowd->own_binary_bytes += sum->live_bytes;
		crowd->backlog_binary_bytes += sum->queued_bytes;
		crowd->unclaimed_bytes += sum->live_bytes + sum->queued_bytes;
	}
}

static void give_encodings(struct bh_reading *reading)
{
	BH_EACH(state, reading->usage.encodings) {
		const struct bh_resource_use *use =
			bh_first_use(&reading->summaries, state->address);
		struct bh_process_row *row = use && use->owner.kind == BH_OF_PROCESS
						     ? bh_reading_process(reading, use->owner.id)
						     : NULL;
		if (!row)
			continue;
		row->encoding_bytes += state->bytes;
		row->unclaimed_bytes += state->bytes;
	}
}

static struct bh_error *read_all(struct pass *pass, bh_owners *owners)
{
	struct bh_reading *reading = pass->reading;
	struct bh_process_plan plan = reading->plan.processes;
	plan.amend = place_in_node;
	plan.also = add_process;
	plan.on_crowds = follow_crowds;
	plan.context = pass;
	BH_TRY(list_owners(pass, owners));
	if (!reading->plan.only_tables)
		BH_TRY(bh_process_table_init(&reading->processes, reading->source, &plan));
	BH_TRY(bh_source_visit(reading->source, owners, add_part, pass));
	return bh_source_measure(reading->source,
				 reading->plan.only_tables ? NULL : &reading->usage);
}

static void count_crash(struct bh_reading *reading)
{
	const struct bh_crash *crash = bh_source_crash(reading->source);
	uint64_t timer_bytes = 0;
	uint64_t term_bytes = 0;
	BH_EACH(row, reading->summaries.timers)
		timer_bytes += row->memory_bytes;
	BH_EACH(row, reading->summaries.terms)
		term_bytes += row->memory_bytes;
	bh_divide_processes(&reading->gap, crash, &reading->processes, timer_bytes);
	bh_ledger_init_counted(&reading->ledger, crash, &reading->processes, &reading->gap,
			       term_bytes);
	reading->binaries.unheld_count = BH_UNKNOWN;
	reading->binaries.unheld_bytes = BH_UNKNOWN;
}

static void finish(struct pass *pass)
{
	struct bh_reading *reading = pass->reading;
	for (unsigned job = 1; job < bh_source_options(reading->source)->jobs; job++) {
		for (enum bh_line line = 0; line < BH_LINES; line++)
			pass->heaps[0][line] += pass->heaps[job][line];
	}
	give_binaries(reading);
	BH_SORT_DOWN(reading->usage.shares, bytes);
	BH_SORT_DOWN(reading->usage.allocators, carrier_bytes);
	BH_SORT_DOWN(reading->usage.carriers, free_bytes);
	BH_SORT_DOWN(reading->usage.pins, free_bytes);
	bh_summaries_finish(&reading->summaries, reading->node, reading->stores, &reading->usage,
			    &reading->binaries);
	give_encodings(reading);
	if (bh_source_has(reading->source, BH_HAS_CRASH))
		count_crash(reading);
	else
		bh_ledger_init(&reading->ledger, &reading->usage, pass->heaps[0]);
}

static void add_alone(void *context, struct bh_marks *marks, const struct bh_process_row *row,
		      unsigned worker)
{
	struct bh_reading *reading = context;
	bh_binaries_add(&reading->binaries, marks, worker);
	if (reading->plan.processes.also)
		reading->plan.processes.also(reading->plan.processes.context, marks, row, worker);
}

// Reference counts tell which binaries the process has to itself. The others stay in doubt.
static struct bh_error *read_alone(struct bh_reading *reading)
{
	struct bh_process_plan plan = reading->plan.processes;
	plan.also = add_alone;
	plan.minor_bytes = 0;
	plan.context = reading;
	bh_binaries_init(&reading->binaries, &(struct bh_binary_plan){.style = plan.view.style},
			 bh_source_options(reading->source)->jobs);
	BH_TRY(bh_process_table_init(&reading->processes, reading->source, &plan));
	bh_binaries_join(&reading->binaries);
	BH_EACH_ROW(row, &reading->processes) {
		if (bh_known(row->vitals.binary_bytes) && bh_has_terms(&row->vitals))
			row->binaries = bh_binaries_of(
				&reading->binaries,
				(struct bh_owner){.kind = BH_OF_PROCESS, .id = row->vitals.pid});
	}
	return NULL;
}

struct bh_error *bh_reading_init(struct bh_reading *reading, struct bh_source *source,
				 const struct bh_reading_plan *plan, bool may_lack_stores)
{
	*reading = (struct bh_reading){.source = source,
				       .node = bh_source_node(source),
				       .plan = *plan,
				       .taken_ns = bh_now_ns()};
	if (!bh_source_has(source, BH_HAS_NODE) && may_lack_stores)
		return read_alone(reading);
	BH_TRY(bh_source_open_stores(source, !plan->only_tables));
	reading->stores = bh_source_stores(source);
	const struct bh_view *view = &plan->processes.view;
	bh_binaries_init(
		&reading->binaries,
		&(struct bh_binary_plan){.style = view->style,
					 .with_rows = plan->with_binary_rows,
					 .limit = plan->with_every_binary ? 0 : view->limit},
		bh_source_options(source)->jobs);
	bh_summaries_init(&reading->summaries, reading->stores, view->style);

	struct pass pass;
	bh_owners owners = {0};
	begin_pass(&pass, reading);
	struct bh_error *error = read_all(&pass, &owners);
	BH_EACH(binary, reading->usage.unheld)
		bh_binaries_add_unheld(&reading->binaries, binary);
	bh_binaries_join(&reading->binaries);
	list_tables(&pass, &owners);
	if (!error && !plan->only_tables)
		finish(&pass);
	if (!error)
		error = name_owners(&pass);
	end_pass(&pass);
	free(owners.at);
	return error;
}

void bh_reading_deinit(struct bh_reading *reading)
{
	BH_EACH(table, reading->tables)
		bh_contents_destroy(table->contents);
	free(reading->tables.at);
	bh_process_table_deinit(&reading->processes);
	bh_binaries_deinit(&reading->binaries);
	bh_summaries_deinit(&reading->summaries);
	bh_usage_deinit(&reading->usage);
	bh_ledger_deinit(&reading->ledger);
	bh_map_deinit(&reading->rows);
	for (size_t i = 0; i < reading->recalled.capacity; i++) {
		struct bh_process_row *row =
			bh_map_pointer(&reading->recalled, reading->recalled.entries[i].key);
		if (row)
			bh_process_row_deinit(row);
		free(row);
	}
	bh_map_deinit(&reading->recalled);
}

uint64_t bh_native_bytes(const struct bh_reading *reading, bool with_unheld)
{
	return bh_less(bh_known(reading->ledger.rows[BH_NATIVE].bytes),
		       reading->usage.malloc_free_bytes) +
	       (with_unheld ? bh_known(reading->binaries.unheld_bytes) : 0);
}

uint64_t bh_untold_malloc_bytes(const struct bh_reading *reading)
{
	uint64_t bytes = 0;
	BH_EACH(share, reading->usage.shares)
		bytes += strstr(share->place, BH_UNTOLD) ? share->bytes : 0;
	return bytes;
}

static struct bh_process_row *find_row(struct bh_reading *reading, bh_term pid)
{
	const struct bh_process_table *processes = &reading->processes;
	for (size_t i = 0; !reading->has_rows && bh_process_at(processes, i); i++)
		*bh_map_at(&reading->rows, bh_process_at(processes, i)->vitals.pid) = i + 1;
	reading->has_rows = true;
	uint64_t number = pid ? bh_map_get(&reading->rows, pid) : 0;
	return number ? bh_process_at(processes, number - 1) : NULL;
}

static struct bh_error *recall(void *context, struct bh_process *process, unsigned worker)
{
	(void)worker;
	struct bh_reading *reading = context;
	struct bh_process_row *row = bh_alloc(1, sizeof(*row));
	struct bh_marks marks;
	bh_marks_init(&marks, process);
	bh_process_row_init(row, process, bh_has_terms(&process->vitals) ? &marks : NULL,
			    reading->plan.processes.view.style);
	bh_marks_deinit(&marks);
	give_binaries_to(reading, row);
	const struct bh_process_row *leader = find_row(reading, row->vitals.group_leader);
	row->application = leader && leader->is_master ? leader->application : BH_NONE;
	*bh_map_at(&reading->recalled, row->vitals.pid) = (uintptr_t)row;
	return NULL;
}

struct bh_process_row *bh_reading_process(struct bh_reading *reading, bh_term pid)
{
	struct bh_process_row *row = find_row(reading, pid);
	const struct bh_minor *minor = row ? NULL : bh_find_minor(&reading->processes.minors, pid);
	if (minor && !bh_map_get(&reading->recalled, pid))
		bh_error_destroy(bh_source_reload(
			reading->source, (struct bh_listing){.pid = pid, .handle = minor->handle},
			recall, reading));
	return minor ? bh_map_pointer(&reading->recalled, pid) : row;
}

bool bh_reading_has(struct bh_reading *reading, bh_term pid)
{
	return find_row(reading, pid) || bh_find_minor(&reading->processes.minors, pid);
}

struct bh_error *bh_read_table_again(struct bh_reading *reading, const struct bh_table_row *table,
				     const struct bh_view *view, struct bh_contents **contents)
{
	struct pass pass;
	struct bh_owner owner = {BH_OF_TABLE, table->index};
	begin_pass(&pass, reading);
	pass.is_again = true;
	pass.total_bytes = table->ets.memory_bytes;
	*contents = pass.contents[owner.id] = bh_contents_create(&table->ets, view);
	struct bh_error *error =
		bh_source_visit(reading->source, &(bh_owners){&owner, 1, 1}, add_part, &pass);
	bh_contents_finish(*contents);
	end_pass(&pass);
	return error;
}

const struct bh_contents *bh_reading_contents(struct bh_reading *reading,
					      struct bh_table_row *table)
{
	if (!table->contents)
		bh_error_destroy(bh_read_table_again(reading, table, &reading->plan.processes.view,
						     &table->contents));
	return table->contents;
}
