#include "analysis/node/retention.h"

#include "analysis/node/doubts.h"
#include "analysis/node/owners.h"
#include "analysis/node/phrases.h"
#include "base/budget.h"

#define ROOT 0
#define LEAST_APART BH_MIB // a smaller process with no name is merged with those like it

// Empties the text.
static uint32_t take_place(struct bh_retention *retention, uint32_t parent, bh_text *text)
{
	const char *name = bh_pool_keep(&retention->names, bh_text_string(text));
	text->count = 0;
	const struct bh_retainer *place =
		BH_INDEXED(retention->places, &retention->place_index,
			   bh_mix(bh_mix(0, parent), (uintptr_t)name),
			   (struct bh_retainer){.parent = parent, .name = name});
	return (uint32_t)(place - retention->places.at);
}

static uint32_t place_under(struct bh_retention *retention, uint32_t parent, const char *name)
{
	BH_AUTO_TEXT bh_text text = {0};
	bh_text_add(&text, name);
	return take_place(retention, parent, &text);
}

static void add(struct bh_retention *retention, uint32_t parent, struct bh_retainer more)
{
	if (!more.count && !more.retained_bytes && !more.memory_bytes)
		return;
	uint32_t id = more.name ? place_under(retention, parent, more.name) : parent;
	struct bh_retainer *place = &retention->places.at[id];
	place->count += more.count;
	place->retained_bytes += more.retained_bytes;
	place->memory_bytes += more.memory_bytes;
}

static struct bh_owner_share *share_of(struct bh_retention *retention, struct bh_owner owner)
{
	return BH_INDEXED(retention->shares, &retention->share_index, bh_owner_key(owner),
			  (struct bh_owner_share){0});
}

static struct bh_owner_share *share_of_process(struct bh_retention *retention,
					       const struct bh_process_row *row)
{
	struct bh_owner_share *share =
		share_of(retention, (struct bh_owner){BH_OF_PROCESS, row->vitals.pid});
	if (share->place)
		return share;
	struct bh_node *node = bh_source_node(retention->source);
	BH_AUTO_TEXT bh_text text = {0};
	bh_text_add(&text, "processes of ");
	bh_put_function(&text, node, retention->style, row->origin);
	share->place = take_place(retention, place_under(retention, ROOT, "processes"), &text);
	if (row->vitals.name ||
	    bh_least_bytes(&row->vitals) + bh_known(row->vitals.binary_bytes) >= LEAST_APART) {
		struct bh_process_row plain = {.vitals = row->vitals, .label = row->label};
		bh_say_process(&text, node, retention->style, &plain);
		share->place = take_place(retention, share->place, &text);
	}
	return share;
}

static struct bh_owner_share *share_of_table(struct bh_retention *retention, size_t index)
{
	struct bh_owner_share *share = share_of(retention, (struct bh_owner){BH_OF_TABLE, index});
	if (share->place)
		return share;
	BH_AUTO_TEXT bh_text text = {0};
	bh_text_add(&text, "table ");
	bh_put_name(&text, bh_source_node(retention->source), retention->style,
		    bh_source_stores(retention->source)->tables.at[index].name);
	share->place = take_place(retention, place_under(retention, ROOT, "tables"), &text);
	return share;
}

// The rows of a compressed table have been inflated, and their words are not the table's.
static void add_graph(struct bh_retention *retention, struct bh_owner_share *share,
		      const struct bh_holders *holders, bool is_inflated)
{
	const struct bh_holder *all = holders->all.at;
	BH_AUTO_TEXT bh_text path = {0};
	BH_AUTO_FREE uint32_t *places = bh_alloc(holders->all.count, sizeof(*places));
	// What a holder has besides terms: the headers of messages, the chains of a dictionary.
	BH_AUTO_FREE uint64_t *rests = bh_alloc(holders->all.count, sizeof(*rests));
	places[BH_TOP_HOLDER] = share->place;
	rests[BH_TOP_HOLDER] = all[BH_TOP_HOLDER].retained_bytes;
	for (uint32_t id = 1; id < holders->all.count; id++) {
		if (!all[id].retained_bytes)
			continue;
		bh_put_path(&path, holders, id);
		places[id] = take_place(retention, places[all[id].parent], &path);
		rests[id] += all[id].retained_bytes;
		rests[all[id].parent] -= all[id].retained_bytes;
	}
	BH_EACH(bucket, holders->buckets) {
		uint64_t bytes = is_inflated ? 0 : bucket->shallow_bytes;
		rests[bucket->holder] -= bucket->shallow_bytes + bucket->other_bytes;
		share->heap_bytes += bytes;
		share->binary_bytes += bucket->other_bytes;
		if (bucket->shallow_bytes)
			add(retention, places[bucket->holder],
			    (struct bh_retainer){.parent = 0,
						 .name = holders->shapes.at[bucket->shape].name,
						 .count = bucket->count,
						 .retained_bytes = bytes,
						 .memory_bytes = bytes});
		add(retention, places[bucket->holder],
		    (struct bh_retainer){.parent = 0,
					 .name = "off-heap binary",
					 .count = 0,
					 .retained_bytes = bucket->other_bytes});
	}
	for (uint32_t id = 0; id < holders->all.count; id++) {
		add(retention, places[id],
		    (struct bh_retainer){.parent = 0,
					 .name = NULL,
					 .count = 0,
					 .retained_bytes = rests[id],
					 .memory_bytes = rests[id]});
		share->heap_bytes += rests[id];
	}
}

// From any thread. `row` is NULL for a part of a table.
static void add_terms(void *context, struct bh_marks *marks, const struct bh_process_row *row,
		      unsigned worker)
{
	(void)worker;
	struct bh_retention *retention = context;
	size_t table = marks->process->owner.id;
	struct bh_graph graph;
	bh_graph_init(&graph, marks, retention->style);
	bh_graph_walk(&graph, NULL, NULL);
	// What was not walked would pass for garbage.
	if (graph.lacks_room)
		bh_out_of_memory(bh_budget_bytes());
	pthread_mutex_lock(&retention->lock);
	if (row && graph.has_ring)
		bh_source_note_faults(retention->source, row->vitals.pid, 1);
	else if (row)
		add_graph(retention, share_of_process(retention, row), &graph.holders, false);
	else if (!graph.has_ring)
		add_graph(retention, share_of_table(retention, table), &graph.holders,
			  bh_source_stores(retention->source)->tables.at[table].is_compressed);
	pthread_mutex_unlock(&retention->lock);
	bh_graph_deinit(&graph);
}

static void add_rows(void *context, struct bh_marks *marks)
{
	add_terms(context, marks, NULL, 0);
}

static void add_rest_of_process(struct bh_retention *retention, const struct bh_process_row *row)
{
	const struct bh_owner_share *share = share_of_process(retention, row);
	add(retention, share->place,
	    (struct bh_retainer){
		    .name = bh_has_terms(&row->vitals) ? "garbage, free heap and overhead"
						       : "not read",
		    .memory_bytes = bh_less(bh_least_bytes(&row->vitals), share->heap_bytes)});
}

static struct bh_error *add_one(void *context, struct bh_process *process, unsigned worker)
{
	struct bh_retention *retention = context;
	bool has_terms = bh_has_terms(&process->vitals);
	struct bh_marks marks;
	struct bh_process_row row;
	bh_marks_init(&marks, process);
	bh_process_row_init(&row, process, has_terms ? &marks : NULL, retention->style);
	if (has_terms)
		add_terms(retention, &marks, &row, worker);
	if (bh_has_faults(&marks))
		bh_source_note_faults(retention->source, process->vitals.pid, 1);
	add_rest_of_process(retention, &row);
	bh_process_row_deinit(&row);
	bh_marks_deinit(&marks);
	return NULL;
}

static uint32_t place_of_store(struct bh_retention *retention, struct bh_reading *reading,
			       struct bh_owner owner)
{
	static const char *const kinds[BH_OWNER_KINDS] = {
		[BH_OF_PERSISTENT_TERM] = "persistent terms",
		[BH_OF_TIMERS] = "timers",
		[BH_OF_PORT] = "ports",
		[BH_OF_CONNECTION] = "connections",
		[BH_OF_MODULE] = "modules",
	};
	BH_AUTO_TEXT bh_text text = {0};
	uint32_t kind = kinds[owner.kind] ? place_under(retention, ROOT, kinds[owner.kind]) : ROOT;
	bh_say_owner(&text, reading, owner);
	return owner.kind == BH_OF_TIMERS ? kind : take_place(retention, kind, &text);
}

// A binary that several hold is on no path. It counts for the one that `bins` gives it to.
static void add_other_binaries(struct bh_retention *retention, struct bh_reading *reading)
{
	BH_EACH(sum, reading->binaries.sums) {
		const struct bh_owner_share *share = share_of(retention, sum->owner);
		uint64_t bytes = bh_less(sum->live_bytes + sum->queued_bytes, share->binary_bytes);
		if (bytes)
			add(retention,
			    share->place ? share->place
					 : place_of_store(retention, reading, sum->owner),
			    (struct bh_retainer){.parent = 0,
						 .name = share->place ? "shared binary"
								      : "off-heap binary",
						 .count = 0,
						 .retained_bytes = bytes});
	}
}

static void add_stores(struct bh_retention *retention, struct bh_reading *reading)
{
	BH_EACH(table, reading->tables) {
		const struct bh_owner_share *share = share_of_table(retention, table->index);
		uint64_t bytes = bh_less(table->ets.memory_bytes, share->heap_bytes);
		const char *name = !bh_source_has(retention->source, BH_HAS_STORED_TERMS)
					   ? "rows that a dump lacks"
				   : table->ets.is_compressed ? "compressed rows"
							      : "index and row headers";
		add(retention, share->place,
		    (struct bh_retainer){.parent = 0,
					 .name = name,
					 .count = 0,
					 .retained_bytes = bytes,
					 .memory_bytes = bytes});
	}
	BH_EACH(row, reading->summaries.terms) {
		BH_AUTO_FREE char *name = bh_format("persistent term %s", row->key);
		add(retention, place_under(retention, ROOT, "persistent terms"),
		    (struct bh_retainer){.parent = 0,
					 .name = name,
					 .count = 0,
					 .retained_bytes = row->memory_bytes,
					 .memory_bytes = row->memory_bytes});
	}
	BH_EACH(row, reading->summaries.timers) {
		BH_AUTO_FREE char *name = bh_format("timers[%s]", row->shape);
		add(retention, place_under(retention, ROOT, "timers"),
		    (struct bh_retainer){.parent = 0,
					 .name = name,
					 .count = 0,
					 .retained_bytes = row->memory_bytes,
					 .memory_bytes = row->memory_bytes});
	}
	add_other_binaries(retention, reading);
	bh_warn_of_estimates(reading, false);
	bh_warn_of_timers(reading);
	bh_warn_of_unwritten(reading);
}

struct bh_error *bh_retention_init(struct bh_retention *retention, struct bh_source *source,
				   struct bh_style style, const struct bh_listing *only)
{
	*retention = (struct bh_retention){
		.source = source, .style = style, .lock = PTHREAD_MUTEX_INITIALIZER};
	BH_PUSH(retention->places, (struct bh_retainer){0});
	if (only)
		return bh_source_load(source, *only, add_one, retention);
	struct bh_reading reading;
	struct bh_reading_plan plan = {.processes = {.view = {.style = style},
						     .detail_bytes = BH_UNKNOWN,
						     .also = add_terms,
						     .context = retention},
				       .also_rows = add_rows};
	struct bh_error *error = bh_reading_init(&reading, source, &plan, true);
	BH_EACH(row, reading.processes.rows)
		add_rest_of_process(retention, row);
	if (!error && reading.stores)
		add_stores(retention, &reading);
	bh_reading_deinit(&reading);
	return error;
}

void bh_retention_deinit(struct bh_retention *retention)
{
	free(retention->places.at);
	free(retention->shares.at);
	bh_pool_deinit(&retention->names);
	bh_map_deinit(&retention->place_index);
	bh_map_deinit(&retention->share_index);
}
