#include "analysis/inventory.h"

#include "base/clock.h"

struct reading {
	struct bh_inventory *inventory;
	struct bh_contents **contents;         // by the index of the table
	atomic_bool *is_faulty;                // likewise
	uint64_t (*heaps)[BH_LINES + BH_WORD]; // for each job, and a cache line apart
	bool is_again;
	struct bh_map owner_names; // of the tables, by pid; the jobs add no key
	atomic_uint_fast64_t done_bytes;
	uint64_t total_bytes;
};

static void add_process(void *context, struct bh_marks *marks, const struct bh_process_row *row,
			unsigned worker)
{
	struct reading *reading = context;
	struct bh_inventory *inventory = reading->inventory;
	// Its row may not be kept.
	if (row->vitals.name && bh_map_get(&reading->owner_names, row->vitals.pid))
		bh_map_probe(&reading->owner_names, row->vitals.pid)->value = row->vitals.name;
	bh_binaries_add(&inventory->binaries, marks, worker);
	bh_stock_add(&inventory->stock, marks->process);
	bh_divide_heaps(inventory->stores, marks->process, row, reading->heaps[worker]);
	if (inventory->plan.census.also)
		inventory->plan.census.also(inventory->plan.census.context, marks, row, worker);
}

static void follow_crowds(void *context, const struct bh_map *ids, unsigned worker)
{
	struct reading *reading = context;
	bh_binaries_rename(&reading->inventory->binaries, ids, worker);
}

static struct bh_error *add_part(void *context, struct bh_process *part, unsigned worker)
{
	struct reading *reading = context;
	struct bh_inventory *inventory = reading->inventory;
	struct bh_observer *observer = inventory->source->options.observer;
	bool is_table = part->owner.kind == BH_OF_TABLE;
	struct bh_contents *contents = is_table ? reading->contents[part->owner.id] : NULL;
	if (!reading->is_again)
		bh_stock_add(&inventory->stock, part);
	if (is_table)
		observer->progress(
			observer, "reading tables",
			atomic_fetch_add(&reading->done_bytes, part->area_words * BH_WORD),
			reading->total_bytes);
	bool is_watched = is_table && inventory->plan.also_rows && !reading->is_again;
	if (!contents && !is_watched && !part->binaries.count)
		return NULL;
	struct bh_marks marks;
	bh_marks_init(&marks, part);
	if (!reading->is_again)
		bh_binaries_add(&inventory->binaries, &marks, worker);
	if (is_watched)
		inventory->plan.also_rows(inventory->plan.census.context, &marks);
	bool is_sound = !contents || bh_contents_add(contents, &marks);
	if (is_table && (!is_sound || bh_has_faults(&marks)))
		reading->is_faulty[part->owner.id] = true;
	bh_marks_deinit(&marks);
	return NULL;
}

static void begin_reading(struct reading *reading, struct bh_inventory *inventory)
{
	size_t count = inventory->stores->tables.count;
	*reading = (struct reading){
		inventory, bh_alloc(count, sizeof(struct bh_contents *)),
		bh_alloc(count, sizeof(*reading->is_faulty)),
		bh_alloc(inventory->source->options.jobs, sizeof(*reading->heaps))};
}

static void end_reading(struct reading *reading)
{
	free(reading->contents);
	bh_map_deinit(&reading->owner_names);
	free((void *)reading->is_faulty);
	free((void *)reading->heaps);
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

static struct bh_error *choose_table(struct bh_inventory *inventory, size_t *chosen)
{
	const struct bh_stores *stores = inventory->stores;
	const char *name = inventory->plan.table;
	size_t count = 0;
	for (size_t i = 0; i < stores->tables.count; i++) {
		if (is_table_named(inventory->source->node, &stores->tables.at[i], name) &&
		    (!count++ ||
		     stores->tables.at[i].memory_bytes > stores->tables.at[*chosen].memory_bytes))
			*chosen = i;
	}
	if (count > 1)
		bh_source_warn(
			inventory->source,
			bh_format("%s tables are named %s, and this is the largest; an id, such "
				  "as '%s', chooses one",
				  bh_show_count(count).text, name, stores->tables.at[*chosen].id));
	return count ? NULL
		     : bh_error_hint(bh_error_create(BH_FAILED, "no table is named %s", name),
				     "Without a name, `beamheap ets` lists them.");
}

static void add_owners(bh_owners *owners, enum bh_owner_kind kind, size_t count)
{
	for (size_t i = 0; i < count; i++)
		BH_PUSH(*owners, (struct bh_owner){kind, i});
}

static struct bh_error *list_owners(struct reading *reading, bh_owners *owners)
{
	struct bh_inventory *inventory = reading->inventory;
	const struct bh_inventory_plan *plan = &inventory->plan;
	const struct bh_stores *stores = inventory->stores;
	size_t chosen = 0;
	if (plan->table)
		BH_TRY(choose_table(inventory, &chosen));
	for (size_t i = 0; i < stores->tables.count; i++) {
		const struct bh_ets *table = &stores->tables.at[i];
		if (plan->table && i != chosen)
			continue;
		BH_PUSH(*owners, (struct bh_owner){BH_OF_TABLE, i});
		*bh_map_at(&reading->owner_names, table->owner) = BH_NIL_TERM;
		reading->total_bytes += table->memory_bytes;
		if (plan->table || table->memory_bytes >= plan->census.detail_bytes)
			reading->contents[i] = bh_contents_create(table, &plan->census.view);
	}
	if (plan->only_tables)
		return NULL;
	add_owners(owners, BH_OF_TIMERS, 1);
	add_owners(owners, BH_OF_PERSISTENT_TERM, stores->terms.count);
	add_owners(owners, BH_OF_PORT, stores->ports.count);
	add_owners(owners, BH_OF_CONNECTION, stores->connections.count);
	add_owners(owners, BH_OF_MODULE, stores->modules.count);
	return NULL;
}

static void list_tables(struct reading *reading, const bh_owners *owners)
{
	struct bh_inventory *inventory = reading->inventory;
	BH_EACH(owner, *owners) {
		if (owner->kind != BH_OF_TABLE)
			continue;
		const struct bh_binary_sum *binaries = bh_binaries_of(&inventory->binaries, *owner);
		struct bh_table_row row = {inventory->stores->tables.at[owner->id], owner->id,
					   .binary_bytes = binaries->referred_bytes,
					   .contents = reading->contents[owner->id]};
		row.ets.is_estimate |= reading->is_faulty[owner->id];
		row.certainty = row.ets.is_estimate ? "inferred" : "measured";
		row.total_bytes = row.ets.memory_bytes + row.binary_bytes;
		row.unclaimed_bytes = row.ets.memory_bytes + binaries->live_bytes;
		if (!bh_source_has(inventory->source, BH_HAS_STORED_TERMS))
			row.binary_bytes = BH_UNKNOWN;
		if (row.contents)
			bh_contents_finish(row.contents);
		BH_PUSH(inventory->tables, row);
	}
	BH_SORT_DOWN(inventory->tables, total_bytes);
}

static struct bh_error *name_owners(struct reading *reading)
{
	struct bh_inventory *inventory = reading->inventory;
	struct bh_map *names = &reading->owner_names;
	struct bh_source *source = inventory->source;
	bh_listings listings = {.keeps = bh_is_named};
	struct bh_error *error =
		inventory->plan.only_tables ? source->operations->list(source, &listings) : NULL;
	BH_EACH(listing, listings)
		*bh_map_at(names, listing->pid) = listing->name;
	BH_EACH(row, inventory->census.rows) {
		if (row->vitals.name)
			*bh_map_at(names, row->vitals.pid) = row->vitals.name;
	}
	BH_EACH(table, inventory->tables) {
		bh_term name = bh_map_get(names, table->ets.owner);
		table->owner_name = bh_is_atom(name) ? name : BH_NONE;
	}
	free(listings.at);
	return error;
}

// Alone, a process knows only which binaries nothing else refers to at all.
static void give_binaries(struct bh_inventory *inventory)
{
	BH_EACH_ROW(row, &inventory->census) {
		if (!bh_known(row->vitals.binary_bytes) || !bh_has_terms(&row->vitals))
			continue;
		row->binaries = bh_binaries_of(&inventory->binaries,
					       (struct bh_owner){BH_OF_PROCESS, row->vitals.pid});
		row->own_binary_bytes = row->binaries->live_bytes;
		row->backlog_binary_bytes = row->binaries->queued_bytes;
		row->unclaimed_bytes = bh_least_bytes(&row->vitals) + row->own_binary_bytes +
				       row->backlog_binary_bytes;
	}
}

static struct bh_error *read_all(struct reading *reading, bh_owners *owners)
{
	struct bh_inventory *inventory = reading->inventory;
	struct bh_stores *stores = inventory->stores;
	struct bh_census_plan plan = inventory->plan.census;
	plan.also = add_process;
	plan.on_crowds = follow_crowds;
	plan.context = reading;
	BH_TRY(list_owners(reading, owners));
	if (!inventory->plan.only_tables)
		BH_TRY(bh_census_init(&inventory->census, inventory->source, &plan));
	BH_TRY(stores->operations->sweep(stores, owners, add_part, reading));
	if (!inventory->plan.only_tables)
		BH_TRY(stores->operations->account(stores, &inventory->account));
	return bh_source_note_stores(inventory->source);
}

static void count_crash(struct bh_inventory *inventory)
{
	const struct bh_crash *crash = bh_source_crash(inventory->source);
	uint64_t timer_bytes = 0;
	uint64_t term_bytes = 0;
	BH_EACH(row, inventory->stock.timers)
		timer_bytes += row->memory_bytes;
	BH_EACH(row, inventory->stock.terms)
		term_bytes += row->memory_bytes;
	bh_divide_processes(&inventory->gap, crash, &inventory->census, timer_bytes);
	bh_ledger_init_counted(&inventory->ledger, crash, &inventory->census, &inventory->gap,
			       term_bytes);
	inventory->binaries.unheld_count = BH_UNKNOWN;
	inventory->binaries.unheld_bytes = BH_UNKNOWN;
}

static void finish(struct reading *reading)
{
	struct bh_inventory *inventory = reading->inventory;
	for (unsigned job = 1; job < inventory->source->options.jobs; job++) {
		for (enum bh_line line = 0; line < BH_LINES; line++)
			reading->heaps[0][line] += reading->heaps[job][line];
	}
	give_binaries(inventory);
	BH_SORT_DOWN(inventory->account.shares, bytes);
	BH_SORT_DOWN(inventory->account.allocators, carrier_bytes);
	BH_SORT_DOWN(inventory->account.carriers, free_bytes);
	BH_SORT_DOWN(inventory->account.pins, free_bytes);
	bh_stock_finish(&inventory->stock, inventory->source->node, inventory->stores,
			&inventory->account, &inventory->binaries);
	if (bh_source_crash(inventory->source))
		count_crash(inventory);
	else
		bh_ledger_init(&inventory->ledger, &inventory->account, reading->heaps[0]);
}

static void add_alone(void *context, struct bh_marks *marks, const struct bh_process_row *row,
		      unsigned worker)
{
	struct bh_inventory *inventory = context;
	bh_binaries_add(&inventory->binaries, marks, worker);
	if (inventory->plan.census.also)
		inventory->plan.census.also(inventory->plan.census.context, marks, row, worker);
}

// Reference counts tell which binaries the process has to itself. The others stay in doubt.
static struct bh_error *read_alone(struct bh_inventory *inventory)
{
	struct bh_census_plan plan = inventory->plan.census;
	plan.also = add_alone;
	plan.context = inventory;
	bh_binaries_init(&inventory->binaries, &(struct bh_binary_plan){.style = plan.view.style},
			 inventory->source->options.jobs);
	BH_TRY(bh_census_init(&inventory->census, inventory->source, &plan));
	bh_binaries_join(&inventory->binaries);
	BH_EACH_ROW(row, &inventory->census) {
		if (bh_known(row->vitals.binary_bytes) && bh_has_terms(&row->vitals))
			row->binaries = bh_binaries_of(
				&inventory->binaries,
				(struct bh_owner){.kind = BH_OF_PROCESS, .id = row->vitals.pid});
	}
	return NULL;
}

struct bh_error *bh_inventory_init(struct bh_inventory *inventory, struct bh_source *source,
				   const struct bh_inventory_plan *plan, bool may_lack_stores)
{
	*inventory = (struct bh_inventory){source, *plan, .taken_ns = bh_now_ns()};
	if (!bh_source_has(source, BH_HAS_NODE) && may_lack_stores)
		return read_alone(inventory);
	BH_TRY(bh_source_open_stores(source, !plan->only_tables));
	inventory->stores = source->stores;
	const struct bh_view *view = &plan->census.view;
	bh_binaries_init(&inventory->binaries,
			 &(struct bh_binary_plan){view->style, plan->with_binary_rows,
						  plan->with_every_binary ? 0 : view->limit},
			 source->options.jobs);
	bh_stock_init(&inventory->stock, inventory->stores, view->style);

	struct reading reading;
	bh_owners owners = {0};
	begin_reading(&reading, inventory);
	struct bh_error *error = read_all(&reading, &owners);
	BH_EACH(binary, inventory->account.unheld)
		bh_binaries_add_unheld(&inventory->binaries, binary);
	bh_binaries_join(&inventory->binaries);
	list_tables(&reading, &owners);
	if (!error && !plan->only_tables)
		finish(&reading);
	if (!error)
		error = name_owners(&reading);
	end_reading(&reading);
	free(owners.at);
	return error;
}

void bh_inventory_deinit(struct bh_inventory *inventory)
{
	BH_EACH(table, inventory->tables)
		bh_contents_destroy(table->contents);
	free(inventory->tables.at);
	bh_census_deinit(&inventory->census);
	bh_binaries_deinit(&inventory->binaries);
	bh_stock_deinit(&inventory->stock);
	bh_account_deinit(&inventory->account);
	bh_ledger_deinit(&inventory->ledger);
	bh_map_deinit(&inventory->rows);
}

uint64_t bh_native_bytes(const struct bh_inventory *inventory, bool with_unheld)
{
	return bh_less(bh_known(inventory->ledger.rows[BH_NATIVE].bytes),
		       inventory->account.malloc_free_bytes) +
	       (with_unheld ? bh_known(inventory->binaries.unheld_bytes) : 0);
}

uint64_t bh_untold_malloc_bytes(const struct bh_inventory *inventory)
{
	uint64_t bytes = 0;
	BH_EACH(share, inventory->account.shares)
		bytes += strstr(share->place, BH_UNTOLD) ? share->bytes : 0;
	return bytes;
}

struct bh_process_row *bh_inventory_process(struct bh_inventory *inventory, bh_term pid)
{
	const struct bh_census *census = &inventory->census;
	for (size_t i = 0; !inventory->has_rows && bh_census_row(census, i); i++)
		*bh_map_at(&inventory->rows, bh_census_row(census, i)->vitals.pid) = i + 1;
	inventory->has_rows = true;
	uint64_t number = pid ? bh_map_get(&inventory->rows, pid) : 0;
	return number ? bh_census_row(census, number - 1) : NULL;
}

struct bh_error *bh_inventory_read_table(struct bh_inventory *inventory,
					 const struct bh_table_row *table,
					 const struct bh_view *view, struct bh_contents **contents)
{
	struct reading reading;
	struct bh_owner owner = {BH_OF_TABLE, table->index};
	begin_reading(&reading, inventory);
	reading.is_again = true;
	reading.total_bytes = table->ets.memory_bytes;
	*contents = reading.contents[owner.id] = bh_contents_create(&table->ets, view);
	struct bh_error *error = inventory->stores->operations->sweep(
		inventory->stores, &(bh_owners){&owner, 1, 1}, add_part, &reading);
	bh_contents_finish(*contents);
	end_reading(&reading);
	return error;
}

const struct bh_contents *bh_inventory_contents(struct bh_inventory *inventory,
						struct bh_table_row *table)
{
	if (!table->contents)
		bh_error_destroy(bh_inventory_read_table(
			inventory, table, &inventory->plan.census.view, &table->contents));
	return table->contents;
}
