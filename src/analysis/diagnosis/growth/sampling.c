#include "analysis/diagnosis/growth/sampling.h"

#include "base/clock.h"
#include "source/capture/scan.h"
#include "source/live/live.h"

#define ROUNDS 40
#define LEAST_ROUNDS 8 // a busy machine leaves us so little time that these can take longer
#define MOST_STRETCH 3 // times what was asked for
#define LEAST_QUEUE 20 // messages; a shorter one counts as none
#define LEAST_TABLE_BYTES (64 * BH_KIB) // likewise
#define MOST_FOLLOWED 64
#define BINARY_SHARE 4 // of a table, from which its counters say too little
#define WAIT_STEP (100 * BH_MS)

struct round {
	struct bh_series *series;
	pthread_mutex_t lock;
	struct bh_subject subject; // of the store that is being read
};

static void follow(struct bh_sampling *sampling, const struct bh_case *found)
{
	enum bh_measure measure = found->subject.measure;
	const struct bh_table_row *table = found->table;
	sampling->follows_timers |= measure == BH_TIMER_COUNT;
	sampling->follows_native |= measure == BH_NATIVE_BYTES;
	if (table && bh_known(table->binary_bytes) * BINARY_SHARE >= table->total_bytes)
		BH_PUSH(sampling->tables, table->ets.address);
	if (found->evidence.entries.form)
		*bh_map_at(&sampling->series.entry_counts, bh_holder_id(found)) =
			found->evidence.entries.count;
	for (size_t i = 0; measure >= BH_DATA && measure <= BH_WORK && i < found->examples.count;
	     i++) {
		const struct bh_vitals *vitals = &found->examples.at[i]->vitals;
		bool is_new = sampling->processes.count < MOST_FOLLOWED;
		BH_EACH(other, sampling->processes)
			is_new &= other->pid != vitals->pid;
		if (is_new)
			BH_PUSH(sampling->processes, bh_listing_of(vitals));
	}
}

void bh_sampling_init(struct bh_sampling *sampling, struct bh_verdict *first)
{
	const struct bh_reading *reading = &first->reading;
	*sampling = (struct bh_sampling){.series = {.taken_ns = reading->taken_ns,
						    .rss_bytes = reading->ledger.total_bytes}};
	struct bh_series *series = &sampling->series;
	for (enum bh_line line = 0; line < BH_LINES; line++)
		series->lines[line] = reading->ledger.rows[line].bytes;
	series->lacks_room = reading->processes.crowds.rows.count;
	BH_EACH(row, reading->processes.rows) {
		series->lacks_room |= !bh_map_has_room(&series->groups);
		if (!series->lacks_room)
			*bh_map_at(&series->groups, row->vitals.pid) = row->group_key;
	}
	BH_EACH(found, first->cases)
		follow(sampling, *found);
}

void bh_sampling_deinit(struct bh_sampling *sampling)
{
	bh_series_deinit(&sampling->series);
	free(sampling->processes.at);
	free(sampling->tables.at);
}

static void add(struct bh_series *series, enum bh_measure measure, uint64_t id, uint64_t value)
{
	bh_series_add(series, (struct bh_subject){measure, id}, value);
}

static void note_departures(struct bh_series *series, const struct bh_map *present)
{
	for (size_t i = 0; i < series->arrivals.capacity; i++) {
		bh_term pid = series->arrivals.entries[i].key;
		uint64_t group_key =
			pid && !bh_map_get(present, pid) ? bh_map_get(&series->groups, pid) : 0;
		if (group_key)
			BH_PUSH(series->departures,
				(struct bh_departure){group_key, series->times.count - 1});
	}
}

static struct bh_error *scan_processes(struct bh_series *series, struct bh_scan *scan)
{
	struct bh_map present = {0};
	struct bh_error *error = NULL;
	do {
		error = bh_scan_step(scan);
		add(series, BH_PROCESS_COUNT, 0, scan->batch.count);
		BH_EACH(gauge, scan->batch) {
			uint64_t arrival = bh_map_get(&series->arrivals, gauge->pid);
			series->lacks_room |= !bh_map_has_room(&present);
			if (!series->lacks_room)
				*bh_map_at(&present, gauge->pid) =
					arrival ? arrival : series->times.count;
			if (bh_known(gauge->message_count) >= LEAST_QUEUE)
				add(series, BH_MESSAGES, gauge->pid, gauge->message_count);
		}
	} while (!error && !bh_scan_is_done(scan));
	note_departures(series, &present);
	bh_map_deinit(&series->arrivals);
	series->arrivals = present;
	return error;
}

// Small tables are many, so each has a track only with those of its kind that are large together.
static void add_tables(struct bh_series *series, struct bh_node *node,
		       const struct bh_stores *stores)
{
	struct bh_map sums[2] = {0};
	BH_EACH(table, stores->tables) {
		*bh_map_at(&sums[0], bh_table_family(node, table)) += table->memory_bytes;
		*bh_map_at(&sums[1], table->owner) += table->memory_bytes;
	}
	for (size_t k = 0; k < BH_COUNT(sums); k++) {
		for (size_t i = 0; i < sums[k].capacity; i++) {
			if (sums[k].entries[i].value >= LEAST_TABLE_BYTES)
				add(series, k ? BH_OWNED_TABLES : BH_LIKE_TABLES,
				    sums[k].entries[i].key, sums[k].entries[i].value);
		}
		bh_map_deinit(&sums[k]);
	}
}

// A list that could not be read whole would look like a fall, so its round is left out.
static void add_stores(struct bh_series *series, struct bh_source *source)
{
	struct bh_stores *stores = bh_source_stores(source);
	if (stores->problems.count)
		return;
	add_tables(series, bh_source_node(source), stores);
	BH_EACH(port, stores->ports)
		add(series, BH_PORT_BYTES, port->driver, bh_port_bytes(port));
	BH_EACH(connection, stores->connections)
		add(series, BH_CONNECTION_BYTES, connection->node, connection->queue_bytes);
	BH_EACH(term, stores->terms)
		add(series, BH_TERM_BYTES, 0, term->size_bytes);
	add(series, BH_ATOM_COUNT, 0, stores->atom_count);
	add(series, BH_MODULE_COUNT, 0, stores->modules.count);
}

static void add_allocators(struct bh_series *series, struct bh_stores *stores, bool with_native)
{
	bh_allocator_gauges gauges = {0};
	bh_gauge_allocators(stores, &gauges);
	uint64_t outside = with_native ? bh_gauge_malloc(stores) : 0;
	for (int with_binaries = 0; with_native && with_binaries < 2; with_binaries++)
		add(series, BH_NATIVE_BYTES, (uint64_t)with_binaries, outside);
	BH_EACH(gauge, gauges) {
		bool is_driver = !strcmp(gauge->name, "driver_alloc");
		add(series, BH_BLOCK_BYTES, bh_text_key(gauge->name), gauge->block_bytes);
		if (with_native && is_driver)
			add(series, BH_NATIVE_BYTES, false, gauge->block_bytes);
		if (with_native && (is_driver || !strcmp(gauge->name, "binary_alloc")))
			add(series, BH_NATIVE_BYTES, true, gauge->block_bytes);
	}
	free(gauges.at);
}

static struct bh_error *add_process(void *context, struct bh_process *process, unsigned worker)
{
	(void)worker;
	struct bh_series *series = context;
	const struct bh_vitals *vitals = &process->vitals;
	add(series, BH_WORK, vitals->pid, vitals->reductions);
	if (vitals->gap != BH_WHOLE || vitals->has_hidden_roots)
		return NULL;
	struct bh_marks marks;
	bh_marks_init(&marks, process);
	add(series, BH_TIES, vitals->pid, vitals->ties.bytes);
	add(series, BH_DATA, vitals->pid, marks.roots.words * BH_WORD + vitals->stack_bytes);
	add(series, BH_DEAD_BINARIES, vitals->pid, 0);
	for (size_t i = 0; i < process->binaries.count; i++) {
		if (!marks.live_handles[i])
			add(series, BH_DEAD_BINARIES, vitals->pid,
			    process->binaries.at[i].size_bytes);
	}
	add(series, BH_DATA, vitals->pid, marks.roots.all_binary_bytes);
	bh_marks_deinit(&marks);
	return NULL;
}

static struct bh_error *add_part(void *context, struct bh_process *part, unsigned worker)
{
	(void)worker;
	struct round *round = context;
	uint64_t value = part->messages.count;
	if (round->subject.measure == BH_TABLE_DATA) {
		BH_EACH(row, part->rows)
			value += row->stored_bytes;
		BH_EACH(binary, part->binaries)
			value += binary->size_bytes;
	}
	pthread_mutex_lock(&round->lock);
	bh_series_add(round->series, round->subject, value);
	pthread_mutex_unlock(&round->lock);
	return NULL;
}

static void add_store(struct bh_series *series, struct bh_source *source, struct bh_owner owner,
		      struct bh_subject subject)
{
	struct round round = {
		.series = series, .lock = PTHREAD_MUTEX_INITIALIZER, .subject = subject};
	bh_series_add(series, subject, 0);
	bh_error_destroy(bh_source_visit(source, &(bh_owners){&owner, 1, 1}, add_part, &round));
}

static void add_followed(struct bh_sampling *sampling, struct bh_source *source)
{
	struct bh_series *series = &sampling->series;
	const struct bh_stores *stores = bh_source_stores(source);
	BH_EACH(listing, sampling->processes)
		bh_error_destroy(bh_source_reload(source, *listing, add_process, series));
	BH_EACH(address, sampling->tables) {
		for (size_t i = 0; i < stores->tables.count; i++) {
			if (stores->tables.at[i].address == *address)
				add_store(series, source, (struct bh_owner){BH_OF_TABLE, i},
					  (struct bh_subject){BH_TABLE_DATA, *address});
		}
	}
	if (sampling->follows_timers)
		add_store(series, source, (struct bh_owner){BH_OF_TIMERS},
			  (struct bh_subject){BH_TIMER_COUNT});
}

static struct bh_error *take_round(struct bh_sampling *sampling, struct bh_source *source,
				   struct bh_scan *scan, bool with_native)
{
	struct bh_series *series = &sampling->series;
	BH_PUSH(series->times, bh_now_ns());
	BH_TRY(bh_live_list_again(source, with_native));
	add_stores(series, source);
	add_allocators(series, bh_source_stores(source), with_native);
	return scan_processes(series, scan);
}

static void wait_until(struct bh_source *source, uint64_t due_ns, uint64_t start_ns, uint64_t ns)
{
	struct bh_observer *observer = bh_source_options(source)->observer;
	for (uint64_t now = bh_now_ns(); now < due_ns; now = bh_now_ns()) {
		observer->progress(observer, "watching", bh_min(now - start_ns, ns), ns);
		bh_sleep(bh_min(due_ns - now, WAIT_STEP));
	}
}

struct bh_error *bh_sample_for(struct bh_sampling *sampling, struct bh_source *source, uint64_t ns)
{
	struct bh_scan scan = {.capture = bh_live_capture(source)};
	struct bh_error *error = NULL;
	uint64_t start_ns = bh_now_ns();
	uint64_t copies_due_ns = 0;
	uint64_t full_rounds = 0;
	for (uint64_t began_ns = start_ns; !error; began_ns = bh_now_ns()) {
		bool is_due = began_ns >= copies_due_ns;
		error = take_round(sampling, source, &scan, is_due && sampling->follows_native);
		uint64_t cost_ns = bh_now_ns() - began_ns;
		if (is_due && !error) {
			add_followed(sampling, source);
			copies_due_ns = began_ns + 2 * (bh_now_ns() - began_ns);
			full_rounds++;
		}
		uint64_t end_ns = start_ns + ns * (full_rounds < LEAST_ROUNDS ? MOST_STRETCH : 1);
		if (bh_now_ns() >= end_ns)
			break;
		// An uneven beat does not fall into step with one of the node's.
		uint64_t beat_ns = ns / ROUNDS / 2 + bh_mix(0, began_ns) % (ns / ROUNDS + 1);
		wait_until(source,
			   bh_min(end_ns, bh_max(began_ns + beat_ns, bh_now_ns() + cost_ns)),
			   start_ns, ns);
	}
	bh_scan_deinit(&scan);
	return error;
}
