#include "output/sql/catalog.h"

#include "analysis/diagnosis/judge.h"
#include "analysis/node/doubts.h"
#include "analysis/node/owners.h"
#include "base/budget.h"

#include <limits.h>
#include <xxhash.h>

#define ONE_READING (BH_NEED_STORES | BH_NEED_BINARIES | BH_NEED_FINDINGS)
#define OF_EACH (BH_NEED_GROUP_SHAPES | BH_NEED_DETAILS | BH_NEED_ANATOMIES)
// Reading a process by itself takes about this many times as long as in a sweep.
#define COST_OF_A_LOAD 10
#define FEWEST_LOADS 1000

bool bh_catalog_is_one_process(const struct bh_catalog *catalog)
{
	return catalog->only.pid || !bh_source_has(catalog->source, BH_HAS_NODE);
}

struct bh_spelling bh_catalog_spelling(struct bh_catalog *catalog)
{
	return (struct bh_spelling){.node = bh_source_node(catalog->source),
				    .style = catalog->style,
				    .reading = &catalog->verdict.reading};
}

static struct bh_view full_view(const struct bh_catalog *catalog)
{
	return (struct bh_view){.style = catalog->style, .limit = 0, .depth = UINT_MAX};
}

static uint64_t kept_bytes(const struct bh_catalog *catalog)
{
	return catalog->details.total_bytes + catalog->texts.arena.total_bytes +
	       catalog->anatomy_bytes;
}

static void drop_inspections(struct bh_catalog *catalog)
{
	BH_EACH(inspection, catalog->inspections) {
		if (inspection->anatomy)
			bh_anatomy_deinit(inspection->anatomy);
	}
	catalog->inspections.count = catalog->anatomy_bytes = catalog->load_count = 0;
	catalog->has &= ~(unsigned)(BH_NEED_DETAILS | BH_NEED_ANATOMIES);
	bh_map_deinit(&catalog->inspection_index);
	bh_pool_deinit(&catalog->texts);
	bh_arena_deinit(&catalog->details);
}

void bh_catalog_make_room(struct bh_catalog *catalog)
{
	if (!bh_budget_fits(kept_bytes(catalog)))
		drop_inspections(catalog);
}

void bh_catalog_deinit(struct bh_catalog *catalog)
{
	drop_inspections(catalog);
	for (size_t i = 0; catalog->contents && i < catalog->verdict.reading.tables.count; i++)
		bh_contents_destroy(catalog->contents[i]);
	free((void *)catalog->contents);
	bh_tree_deinit(&catalog->tree);
	bh_verdict_deinit(&catalog->verdict);
	free((void *)catalog->warnings.at);
	free(catalog->group_shapes.at);
	free(catalog->inspections.at);
	free(catalog->listings.at);
	bh_map_deinit(&catalog->listing_index);
	bh_map_deinit(&catalog->group_shape_index);
	bh_pool_deinit(&catalog->shape_names);
}

#define MOVE_TO_ARENA(vec)                                                                         \
	((vec).at = (vec).count ? bh_arena_copy(&catalog->details, (vec).at,                       \
						(vec).count * sizeof(*(vec).at))                   \
				: NULL)

// Like processes have the same paths and shapes, so such a copy takes a third of the room.
static struct bh_detail *pack(struct bh_catalog *catalog, const struct bh_detail *original)
{
	struct bh_pool *texts = &catalog->texts;
	struct bh_detail *detail = bh_arena_copy(&catalog->details, original, sizeof(*detail));
	detail->main = (struct bh_holder_row){0};
	MOVE_TO_ARENA(detail->stack);
	MOVE_TO_ARENA(detail->holders);
	MOVE_TO_ARENA(detail->shapes);
	MOVE_TO_ARENA(detail->mailbox);
	BH_EACH(row, detail->holders) {
		row->path = bh_pool_keep(texts, row->path);
		row->shape = bh_pool_keep(texts, row->shape);
		row->sample = bh_pool_keep(texts, row->sample);
		row->variable = bh_pool_keep(texts, row->variable);
		row->origin = bh_pool_keep(texts, row->origin);
		row->label = row->shape_label = NULL;
	}
	BH_EACH(row, detail->shapes) {
		row->shape = bh_pool_keep(texts, row->shape);
		row->label = row->built_in = NULL;
	}
	BH_EACH(row, detail->mailbox) {
		row->shape = bh_pool_keep(texts, row->shape);
		row->sample = bh_pool_keep(texts, row->sample);
		MOVE_TO_ARENA(row->senders);
		BH_EACH(sender, row->senders)
			*sender = bh_pool_keep(texts, *sender);
	}
	return detail;
}

static struct bh_inspection *inspection_of(struct bh_catalog *catalog, bh_term pid)
{
	return BH_INDEXED(catalog->inspections, &catalog->inspection_index, pid,
			  (struct bh_inspection){.pid = pid});
}

// Rows that a query may be looking at are never replaced. Takes over the anatomy's.
static struct bh_error *keep(struct bh_catalog *catalog, const struct bh_inspection *more)
{
	uint64_t before = kept_bytes(catalog);
	struct bh_inspection *inspection = inspection_of(catalog, more->pid);
	if (more->detail && !inspection->detail)
		inspection->detail = pack(catalog, more->detail);
	if (more->anatomy && !inspection->anatomy) {
		inspection->anatomy =
			bh_arena_copy(&catalog->details, more->anatomy, sizeof(*more->anatomy));
		catalog->anatomy_bytes += bh_anatomy_bytes(more->anatomy);
		*more->anatomy = (struct bh_anatomy){0};
	}
	if (!bh_budget_is_due(before, kept_bytes(catalog)) || bh_budget_room())
		return NULL;
	return bh_error_hint(
		bh_error_create(
			BH_TOO_LARGE, "the rows of %s do not fit in --max-memory",
			bh_show_many(catalog->inspections.count, "process", "processes").text),
		"Raise that, name fewer processes, or query what `beamheap export --format sqlite` "
		"writes.");
}

static void add_shapes(struct bh_catalog *catalog, const struct bh_site *origin,
		       const struct bh_detail *detail)
{
	BH_EACH(row, detail->shapes) {
		char *name = bh_pool_keep(&catalog->shape_names, row->shape);
		struct bh_group_shape *shape = BH_INDEXED(
			catalog->group_shapes, &catalog->group_shape_index,
			bh_mix(bh_origin_key(origin), (uintptr_t)name),
			(struct bh_group_shape){.origin = origin, .sum = {.shape = name}});
		shape->process_count++;
		shape->sum.count += row->count;
		shape->sum.shallow_bytes += row->shallow_bytes;
		shape->sum.retained_bytes += row->retained_bytes;
	}
}

static struct bh_error *dissect(struct bh_catalog *catalog, struct bh_marks *marks,
				struct bh_anatomy *anatomy)
{
	const struct bh_process *process = marks->process;
	struct bh_error *error = bh_anatomy_init(anatomy, marks, catalog->style);
	if (error && error->kind == BH_TOO_LARGE)
		bh_error_hint(
			error,
			"Raise that, or use `holders`, `shapes` and `mailbox`, which have sums.");
	return error ? bh_error_wrap(error, "%s",
				     bh_show_pid(process->node, process->vitals.pid).text)
		     : NULL;
}

// From any thread; but an anatomy is wanted only of a process that is read by itself.
static void inspect(void *context, struct bh_marks *marks, const struct bh_process_row *row,
		    unsigned worker)
{
	(void)worker;
	struct bh_catalog *catalog = context;
	unsigned wanted = catalog->wanted;
	struct bh_view view = full_view(catalog);
	struct bh_detail detail = {0};
	struct bh_anatomy anatomy = {0};
	struct bh_inspection inspection = {.pid = row->vitals.pid,
					   .detail = wanted & BH_NEED_DETAILS ? &detail : NULL,
					   .anatomy = wanted & BH_NEED_ANATOMIES ? &anatomy : NULL};
	view.depth = inspection.detail ? view.depth : 0;
	struct bh_error *damage = wanted & (BH_NEED_DETAILS | BH_NEED_GROUP_SHAPES)
					  ? bh_detail_init(&detail, marks, &view)
					  : NULL;
	struct bh_error *error = inspection.anatomy ? dissect(catalog, marks, &anatomy) : NULL;

	pthread_mutex_lock(&catalog->lock);
	if (damage)
		bh_source_note_faults(catalog->source, inspection.pid, 1);
	if (wanted & BH_NEED_GROUP_SHAPES)
		add_shapes(catalog, row->origin, &detail);
	if (!error && !catalog->failure && (inspection.detail || inspection.anatomy))
		error = catalog->take ? catalog->take(catalog->context, &inspection)
				      : keep(catalog, &inspection);
	catalog->failure = error ? error : catalog->failure;
	pthread_mutex_unlock(&catalog->lock);
	bh_error_destroy(damage);
	bh_detail_deinit(&detail);
	bh_anatomy_deinit(&anatomy);
}

static struct bh_error *first_failure(struct bh_catalog *catalog, struct bh_error *error)
{
	struct bh_error *failure = catalog->failure;
	catalog->failure = NULL;
	if (!failure)
		return error;
	bh_error_destroy(error);
	return failure;
}

struct load {
	struct bh_catalog *catalog;
	struct bh_process_row row;
};

static struct bh_error *inspect_one(void *context, struct bh_process *process, unsigned worker)
{
	struct load *load = context;
	struct bh_catalog *catalog = load->catalog;
	struct bh_source *source = catalog->source;
	bool has_terms = bh_has_terms(&process->vitals);
	struct bh_marks marks;
	bh_marks_init(&marks, process);
	bh_process_row_init(&load->row, process, has_terms ? &marks : NULL, catalog->style);
	if (has_terms)
		inspect(catalog, &marks, &load->row, worker);
	// A sweep has counted those that it could not read.
	bool is_swept = catalog->has & BH_NEED_PROCESSES;
	if (!is_swept || !bh_source_gap_count(source, process->vitals.gap))
		bh_source_note_gap(source, &process->vitals);
	if (bh_has_faults(&marks) && (!is_swept || !bh_source_gap_count(source, BH_GAP_DAMAGED)))
		bh_source_note_faults(source, process->vitals.pid, 1);
	bh_marks_deinit(&marks);
	return NULL;
}

// The row has no pid if the process has ended.
static struct bh_error *load_one(struct bh_catalog *catalog, struct bh_listing listing,
				 struct bh_process_row *row)
{
	struct load load = {catalog};
	struct bh_error *error = bh_source_reload(catalog->source, listing, inspect_one, &load);
	if (!error && !load.row.vitals.pid && !catalog->has_missed_some) {
		catalog->has_missed_some = true;
		bh_source_warn(catalog->source,
			       "%s ended before it could be read, as others may have",
			       bh_show_pid(bh_source_node(catalog->source), listing.pid).text);
	}
	*row = load.row;
	return first_failure(catalog, error);
}

static struct bh_error *list_processes(struct bh_catalog *catalog,
				       const struct bh_process_plan *plan,
				       struct bh_process_table *processes)
{
	if (!bh_catalog_is_one_process(catalog))
		return bh_process_table_init(processes, catalog->source, plan);
	*processes = (struct bh_process_table){0};
	if (!catalog->only.pid)
		BH_TRY(bh_source_find(catalog->source, NULL, &catalog->only));
	struct bh_process_row row;
	struct bh_error *error = load_one(catalog, catalog->only, &row);
	if (row.vitals.pid)
		BH_PUSH(processes->rows, row);
	processes->process_count = processes->rows.count;
	return error;
}

static void note_stores(struct bh_catalog *catalog)
{
	struct bh_source *source = catalog->source;
	struct bh_reading *reading = &catalog->verdict.reading;
	catalog->totals = (struct bh_totals){
		.rss_bytes = bh_source_facts(source)->rss_bytes == BH_UNKNOWN
				     ? BH_UNKNOWN
				     : reading->ledger.total_bytes,
		.total_bytes = reading->ledger.total_bytes,
		.process_count = reading->processes.rows.count,
		.unexplained_bytes = reading->ledger.unexplained_bytes,
		.unheld_count = reading->binaries.unheld_count,
		.unheld_bytes = reading->binaries.unheld_bytes,
	};
	catalog->connections.at = reading->stores->connections.at;
	catalog->connections.count = reading->stores->connections.count;
	catalog->contents = bh_alloc(reading->tables.count, sizeof(struct bh_contents *));
	bh_tree_deinit(&catalog->tree);
	bh_warn_of_estimates(reading, false);
	bh_warn_of_timers(reading);
	if (catalog->has & BH_NEED_BINARIES)
		bh_warn_of_unwritten(reading);
}

static struct bh_error *read_stores(struct bh_catalog *catalog, unsigned needs,
				    struct bh_process_plan processes)
{
	struct bh_verdict *verdict = &catalog->verdict;
	struct bh_reading_plan plan = {.processes = processes,
				       .with_binary_rows = needs & BH_NEED_BINARIES,
				       .with_every_binary = true};
	bh_verdict_deinit(verdict);
	*verdict = (struct bh_verdict){0};
	if (needs & BH_NEED_FINDINGS)
		return bh_judge_as_planned(
			verdict, catalog->source,
			&(struct bh_verdict_plan){.reading = plan, .detail_share = 1}, NULL);
	BH_TRY(bh_reading_init(&verdict->reading, catalog->source, &plan, false));
	bh_groups_init(&verdict->groups, &verdict->reading.processes);
	return NULL;
}

static struct bh_error *read_processes(struct bh_catalog *catalog,
				       const struct bh_process_plan *plan)
{
	struct bh_verdict *verdict = &catalog->verdict;
	struct bh_process_table processes;
	struct bh_error *error = first_failure(catalog, list_processes(catalog, plan, &processes));
	if (error || catalog->has & BH_NEED_PROCESSES) {
		bh_process_table_deinit(&processes);
		return error;
	}
	verdict->reading.processes = processes;
	bh_groups_init(&verdict->groups, &verdict->reading.processes);
	return NULL;
}

struct bh_error *bh_catalog_read(struct bh_catalog *catalog, unsigned needs)
{
	if (catalog->is_spoilt)
		return bh_error_create(BH_FAILED, "reading %s failed, and cannot be tried again",
				       bh_source_argument(catalog->source));
	needs |= needs & ONE_READING && catalog->is_asked_again ? ONE_READING : 0;
	needs &= ~catalog->has;
	if (!needs)
		return NULL;
	catalog->wanted = needs & OF_EACH;
	if (needs & BH_NEED_GROUP_SHAPES) {
		catalog->group_shapes.count = 0;
		bh_map_deinit(&catalog->group_shape_index);
	}
	struct bh_process_plan plan = {.view = bh_verdict_view(catalog->style),
				       .detail_bytes = BH_UNKNOWN,
				       .also = catalog->wanted ? inspect : NULL,
				       .context = catalog};
	struct bh_error *error = needs & ONE_READING
					 ? first_failure(catalog, read_stores(catalog, needs, plan))
					 : read_processes(catalog, &plan);
	catalog->is_spoilt = error && needs & ONE_READING;
	BH_TRY(error);
	catalog->has_listings &= !(needs & ONE_READING) && catalog->has & BH_NEED_PROCESSES;
	catalog->has |= needs | BH_NEED_PROCESSES;
	if (needs & ONE_READING && catalog->verdict.reading.stores)
		note_stores(catalog);
	if (needs & BH_NEED_GROUP_SHAPES)
		BH_SORT_DOWN(catalog->group_shapes, sum.retained_bytes);
	if (needs &
	    ~(unsigned)(BH_NEED_DETAILS | BH_NEED_ANATOMIES)) // which are read during a query
		bh_catalog_conclude(catalog);
	return NULL;
}

static struct bh_error *find_listing(struct bh_catalog *catalog, struct bh_bytes pid,
				     const struct bh_listing **found)
{
	struct bh_source *source = catalog->source;
	const struct bh_process_table *processes = &catalog->verdict.reading.processes;
	if (!catalog->has_listings) {
		catalog->listings.count = 0;
		bh_map_deinit(&catalog->listing_index);
		if (!(catalog->has & BH_NEED_PROCESSES))
			BH_TRY(bh_source_list(source, &catalog->listings));
		BH_EACH(row, processes->rows)
			BH_PUSH(catalog->listings, bh_listing_of(&row->vitals));
		for (size_t i = 0; i < catalog->listings.count; i++) {
			struct bh_figure text =
				bh_show_pid(bh_source_node(source), catalog->listings.at[i].pid);
			*bh_map_at(&catalog->listing_index, bh_text_key(text.text)) = i + 1;
		}
		catalog->has_listings = true;
	}
	uint64_t number = bh_map_get(&catalog->listing_index, XXH3_64bits(pid.at, pid.size));
	*found = number ? &catalog->listings.at[number - 1] : NULL;
	return NULL;
}

struct bh_error *bh_catalog_inspection(struct bh_catalog *catalog, struct bh_bytes pid,
				       unsigned need, struct bh_inspection *inspection)
{
	const struct bh_listing *listing = NULL;
	*inspection = (struct bh_inspection){0};
	// By itself, each process would be frozen at another instant.
	if (bh_source_options(catalog->source)->freeze && catalog->is_asked_again)
		BH_TRY(bh_catalog_read(catalog, BH_NEED_PROCESSES));
	BH_TRY(find_listing(catalog, pid, &listing));
	if (!listing)
		return NULL;
	*inspection = *inspection_of(catalog, listing->pid);
	bool is_detail = need == BH_NEED_DETAILS;
	if (catalog->has & need ||
	    (is_detail ? inspection->detail != NULL : inspection->anatomy != NULL))
		return NULL;
	// A join has asked for so many that it probably wants them all.
	if (is_detail && ++catalog->load_count >
				 bh_max(FEWEST_LOADS, catalog->listings.count / COST_OF_A_LOAD)) {
		BH_TRY(bh_catalog_read(catalog, need));
	} else {
		struct bh_process_row row;
		catalog->wanted = need;
		struct bh_error *error = load_one(catalog, *listing, &row);
		bh_process_row_deinit(&row);
		BH_TRY(error);
		// One that could not be read has no rows, and is not tried again.
		struct bh_detail no_detail = {0};
		struct bh_anatomy no_anatomy = {0};
		BH_TRY(keep(catalog,
			    &(struct bh_inspection){.pid = inspection->pid,
						    .detail = is_detail ? &no_detail : NULL,
						    .anatomy = is_detail ? NULL : &no_anatomy}));
	}
	*inspection = *inspection_of(catalog, inspection->pid);
	return NULL;
}

// The rows of a running node's table are read later than its size.
static void warn_of_change(struct bh_catalog *catalog, const struct bh_table_row *table,
			   const struct bh_contents *contents)
{
	if (table->ets.row_count == BH_UNKNOWN || contents->row_count == table->ets.row_count ||
	    catalog->has_changed_table)
		return;
	catalog->has_changed_table = true;
	BH_AUTO_TEXT bh_text name = {0};
	bh_say_owner(&name, &catalog->verdict.reading,
		     (struct bh_owner){BH_OF_TABLE, table->index});
	bh_source_warn(catalog->source,
		       "%s had a row_count of %s, and %s found when it was read, so its contents "
		       "differ from its size, as others' may",
		       bh_text_string(&name), bh_show_count(table->ets.row_count).text,
		       bh_show_many(contents->row_count, "row was", "rows were").text);
}

struct bh_error *bh_catalog_contents(struct bh_catalog *catalog, size_t index,
				     const struct bh_contents **contents)
{
	struct bh_reading *reading = &catalog->verdict.reading;
	const struct bh_table_row *table = &reading->tables.at[index];
	if (!catalog->contents[index]) {
		struct bh_view view = full_view(catalog);
		struct bh_contents *fresh = NULL;
		struct bh_error *error = bh_read_table_again(reading, table, &view, &fresh);
		if (error) {
			bh_contents_destroy(fresh);
			return error;
		}
		warn_of_change(catalog, table, fresh);
		catalog->contents[index] = fresh;
	}
	*contents = catalog->contents[index];
	return NULL;
}

void bh_catalog_conclude(struct bh_catalog *catalog)
{
	const bh_strings *warnings = bh_source_warnings(catalog->source);
	bh_source_conclude(catalog->source);
	for (size_t i = catalog->warnings.count; i < warnings->count; i++)
		BH_PUSH(catalog->warnings, warnings->at[i]);
	catalog->description = bh_describe_source(catalog->source, catalog->style);
}
