#include "analysis/search/search.h"

#include "analysis/node/doubts.h"
#include "os/cache.h"

struct job {
	struct bh_leads leads;
	struct bh_cache literals;
	bh_match_rows rows; // of the present process or part
	bh_spans spans;     // of the literals that it has searched
	uint64_t unsearched_count, failed_count;
};

struct sweep {
	struct bh_search *search;
	struct bh_source *source;
	const struct bh_needle *needle;
	struct bh_style style;
	struct bh_searched_literals searched;
	struct job *jobs;
	pthread_mutex_t lock;
	struct bh_map index, owners; // of the matches
};

static void name_owner(struct sweep *sweep, struct bh_process *process)
{
	struct bh_reading *owners = &sweep->search->owners;
	if (process->owner.kind == BH_OF_PROCESS) {
		BH_PUSH(owners->processes.rows, (struct bh_process_row){0});
		bh_process_row_init(&BH_LAST(owners->processes.rows), process, NULL, sweep->style);
	} else if (process->owner.kind == BH_OF_PERSISTENT_TERM && process->rows.count) {
		bh_text key = {0};
		bh_put_term_key(&key, process, sweep->style);
		owners->summaries.term_keys.at[process->owner.id] = bh_text_take(&key);
	}
}

// Empties the rows.
static void merge(struct sweep *sweep, struct bh_process *process, bh_match_rows *rows)
{
	struct bh_search *search = sweep->search;
	uint64_t owner_key = bh_owner_key(process->owner);
	pthread_mutex_lock(&sweep->lock);
	if (!(*bh_map_at(&sweep->owners, owner_key))++) {
		search->owner_count++;
		name_owner(sweep, process);
	}
	BH_EACH(row, *rows) {
		uint64_t *number =
			bh_map_at(&sweep->index, bh_mix(owner_key, bh_text_key(row->path)));
		search->count += row->count;
		search->retained_bytes = bh_sum(search->retained_bytes, row->retained_bytes);
		search->is_exact &= row->is_exact;
		if (!*number) {
			BH_PUSH(search->matches, *row);
			*number = search->matches.count;
			continue;
		}
		struct bh_match_row *known = &search->matches.at[*number - 1];
		known->count += row->count;
		known->retained_bytes = bh_sum(known->retained_bytes, row->retained_bytes);
		bh_match_row_deinit(row);
	}
	pthread_mutex_unlock(&sweep->lock);
	rows->count = 0;
}

static struct bh_error *search_owner(void *context, struct bh_process *process, unsigned worker)
{
	struct sweep *sweep = context;
	struct job *job = &sweep->jobs[worker];
	if (process->owner.kind == BH_OF_PROCESS && !bh_has_terms(&process->vitals))
		return NULL;
	if (bh_source_has(sweep->source, BH_HAS_PRESENT)) {
		job->literals.source = process->node->memory; // which a freeze replaces
		process->literal_cache = &job->literals.memory;
	}
	bool has_leads = bh_find_leads(&job->leads, process);
	if (sweep->needle->is_shape) {
		struct bh_error *error =
			has_leads ? bh_find_shape(process, sweep->needle, sweep->style, &job->rows)
				  : NULL;
		job->failed_count += error != NULL;
		job->unsearched_count += process->encoded.count;
		bh_error_destroy(error);
	} else if (has_leads || process->encoded.count) {
		job->unsearched_count += bh_find_places(&job->leads, sweep->style, &job->rows);
	}
	if (job->rows.count)
		merge(sweep, process, &job->rows);
	process->literal_cache = NULL;
	return NULL;
}

// Only the VM's own areas have nothing but what their rows reach.
static struct bh_error *search_literals(void *context, struct bh_process *part, unsigned worker)
{
	struct sweep *sweep = context;
	BH_EACH(area, part->areas) {
		if (part->rows.count && bh_is_literal(part->node, area->start) &&
		    bh_source_has(sweep->source, BH_HAS_ADDRESSES))
			BH_PUSH(sweep->jobs[worker].spans,
				(struct bh_span){area->start, area->size_words * BH_WORD});
	}
	return search_owner(context, part, worker);
}

static struct bh_error *visit_stores(struct sweep *sweep, enum bh_owner_kind first,
				     enum bh_owner_kind second, bh_visit *visit)
{
	const struct bh_stores *stores = sweep->search->owners.stores;
	bh_owners owners = {0};
	for (uint64_t id = 0; id < bh_owner_count(stores, first); id++)
		BH_PUSH(owners, (struct bh_owner){first, id});
	for (uint64_t id = 0; id < bh_owner_count(stores, second); id++)
		BH_PUSH(owners, (struct bh_owner){second, id});
	struct bh_error *error = bh_source_visit(sweep->source, &owners, visit, sweep);
	free(owners.at);
	return error;
}

// The literals go first, so that no process has to search those that it refers to.
static struct bh_error *search_stores(struct sweep *sweep)
{
	struct bh_reading *owners = &sweep->search->owners;
	BH_TRY(bh_source_open_stores(sweep->source, false));
	owners->stores = bh_source_stores(sweep->source);
	owners->stores->with_literals = true;
	for (size_t i = 0; i < owners->stores->terms.count; i++)
		BH_PUSH(owners->summaries.term_keys, NULL);
	BH_TRY(visit_stores(sweep, BH_OF_PERSISTENT_TERM, BH_OF_MODULE, search_literals));
	for (unsigned i = 0; i < bh_source_options(sweep->source)->jobs; i++) {
		BH_EACH(span, sweep->jobs[i].spans)
			BH_PUSH(sweep->searched.spans, *span);
		BH_EACH(address, sweep->jobs[i].leads.literal_leads)
			*bh_map_at(&sweep->searched.leads, *address) = true;
	}
	bh_spans_merge(&sweep->searched.spans);
	BH_TRY(visit_stores(sweep, BH_OF_TABLE, BH_OF_TIMERS, search_owner));
	BH_EACH(table, owners->stores->tables) {
		if (table->is_estimate)
			BH_PUSH(owners->tables,
				(struct bh_table_row){
					.ets = *table,
					.index = (uint64_t)(table - owners->stores->tables.at)});
	}
	BH_EACH(module, owners->stores->modules) {
		if (module->lacks_literals)
			bh_source_warn(sweep->source,
				       "the literals of some modules could not be read");
	}
	bh_warn_of_estimates(owners, false);
	bh_warn_of_timers(owners);
	return NULL;
}

static void warn_of_count(struct bh_source *source, uint64_t count, const char *one,
			  const char *many)
{
	if (count)
		bh_source_warn(source, "%s %s", bh_show_count(count).text,
			       bh_plural(count, one, many));
}

static void warn(struct sweep *sweep)
{
	struct bh_source *source = sweep->source;
	uint64_t unreadable = 0;
	uint64_t unsearched = 0;
	uint64_t failed = 0;
	for (struct job *job = sweep->jobs; job < sweep->jobs + bh_source_options(source)->jobs;
	     job++) {
		unreadable += job->leads.fault_count + job->leads.bodies.unreadable_count;
		unsearched += job->unsearched_count;
		failed += job->failed_count;
	}
	warn_of_count(source, unreadable, "term could not be read, and was not searched",
		      "terms could not be read, and were not searched");
	warn_of_count(source, unsearched,
		      "message from another node is still encoded, and was not searched",
		      "messages from other nodes are still encoded, and were not searched");
	warn_of_count(source, failed,
		      "owner may have such terms, but is damaged or too large for --max-memory",
		      "owners may have such terms, but are damaged or too large for --max-memory");
	if (!bh_source_has(source, BH_HAS_NODE))
		bh_source_warn(source,
			       "this snapshot holds one process, and no other was searched");
	else if (!bh_source_has(source, BH_HAS_STORED_TERMS))
		bh_source_warn(source,
			       "a crash dump has no rows of tables, and only the literals that "
			       "processes refer to, so no others were searched");
	else if (!bh_source_has(source, BH_HAS_ADDRESSES))
		bh_source_warn(source, "a redacted snapshot has only the literals that processes "
				       "refer to, so no others were searched");
}

static int compare_matches(const void *a, const void *b)
{
	const struct bh_match_row *left = a;
	const struct bh_match_row *right = b;
	const int orders[] = {bh_order(right->retained_bytes, left->retained_bytes),
			      bh_order(right->count, left->count),
			      bh_order(left->owner.kind, right->owner.kind),
			      bh_order(left->owner.id, right->owner.id)};
	for (size_t i = 0; i < BH_COUNT(orders); i++) {
		if (orders[i])
			return orders[i];
	}
	return strcmp(left->path, right->path);
}

static struct bh_error *search_all(struct sweep *sweep)
{
	bool has_stores = bh_source_has(sweep->source, BH_HAS_NODE);
	if (has_stores)
		BH_TRY(search_stores(sweep));
	BH_TRY(bh_source_visit(sweep->source, NULL, search_owner, sweep));
	if (has_stores)
		BH_TRY(bh_source_measure(sweep->source, NULL));
	warn(sweep);
	BH_SORT(sweep->search->matches, compare_matches);
	return NULL;
}

// Of a bare word, the atom is left.
static struct bh_error *drop_data(struct bh_source *source, struct bh_needle *needle)
{
	if (bh_pattern_has_data(&needle->pattern))
		return bh_error_hint(
			bh_error_create(BH_FAILED,
					"%s is redacted, and has no numbers, strings or binaries",
					bh_source_argument(source)),
			"Atoms, pids and --shape can be found in it. For the rest, give the "
			"running "
			"node or a full snapshot.");
	if (needle->text.at)
		bh_source_warn(source,
			       "a redacted snapshot has no strings or binaries, so only the "
			       "atom was looked for");
	needle->text = (struct bh_bytes){0};
	return NULL;
}

struct bh_error *bh_search_init(struct bh_search *search, struct bh_source *source,
				const struct bh_needle *needle, struct bh_style style)
{
	struct bh_node *node = bh_source_node(source);
	*search = (struct bh_search){.retained_bytes = needle->is_shape ? 0 : BH_UNKNOWN,
				     .is_exact = true,
				     .owners = {.source = source,
						.node = node,
						.plan = {.processes = {.view = {.style = style}}}}};
	struct bh_needle usable = *needle;
	if (node->is_redacted)
		BH_TRY(drop_data(source, &usable));
	unsigned job_count = bh_source_options(source)->jobs;
	struct sweep sweep = {.search = search,
			      .source = source,
			      .needle = &usable,
			      .style = style,
			      .jobs = bh_alloc(job_count, sizeof(struct job)),
			      .lock = PTHREAD_MUTEX_INITIALIZER};
	for (struct job *job = sweep.jobs; job < sweep.jobs + job_count; job++) {
		bh_leads_init(&job->leads, &usable, &sweep.searched);
		bh_cache_init(&job->literals, node->memory, false);
	}
	struct bh_error *error = search_all(&sweep);
	for (struct job *job = sweep.jobs; job < sweep.jobs + job_count; job++) {
		bh_leads_deinit(&job->leads);
		bh_cache_deinit(&job->literals);
		free(job->rows.at);
		free(job->spans.at);
	}
	free(sweep.jobs);
	free(sweep.searched.spans.at);
	bh_map_deinit(&sweep.searched.leads);
	bh_map_deinit(&sweep.index);
	bh_map_deinit(&sweep.owners);
	return error;
}

void bh_search_deinit(struct bh_search *search)
{
	BH_EACH(row, search->matches)
		bh_match_row_deinit(row);
	free(search->matches.at);
	BH_EACH(key, search->owners.summaries.term_keys)
		free((void *)*key);
	bh_reading_deinit(&search->owners);
}
