#include "analysis/path/values.h"

#include "analysis/node/reading.h"
#include "analysis/path/follow.h"
#include "os/cache.h"
#include "term/inspect.h"

#define KEY_BYTES 1024

struct request {
	struct bh_values *values;
	struct bh_source *source;
	struct bh_process *process;
	const struct bh_path *path;

	const struct bh_ets *table;
	const struct bh_pattern *key;
	pthread_mutex_t lock;
	bh_text other_key; // one that the table has
};

void bh_values_deinit(struct bh_values *values)
{
	BH_EACH(row, values->rows) {
		free(row->path);
		free(row->text);
	}
	free(values->rows.at);
}

static bool count_value(struct bh_values *values)
{
	return ++values->count <= values->limit || !values->limit;
}

// Takes the path.
static void add_row(struct request *request, struct bh_process *process, bh_text *path,
		    bh_term term)
{
	struct bh_values *values = request->values;
	struct bh_source *source = request->source;
	bh_text text = {0};
	struct bh_inspected result =
		bh_inspect(&text, process, values->style, term, values->most_bytes);
	if (result.is_cut)
		bh_source_warn(source,
			       "a value is cut off after %s; a longer path gives a part of it, and "
			       "--max-size raises the limit",
			       bh_show_size(values->most_bytes).text);
	if (result.has_labels)
		bh_source_warn(source,
			       "to fit in %s, what a value has more than once is written once, as "
			       "%s1 = ..., and then by that name",
			       bh_show_size(values->most_bytes).text,
			       values->style.is_elixir ? "shared" : "Shared");
	if (result.unreadable_count)
		bh_source_warn(source, "some terms %s, and are written as #Unreadable<>",
			       bh_source_has(source, BH_HAS_CRASH) ? "are not in the crash dump"
								   : "could not be read");
	if (process->node->is_redacted)
		bh_source_warn(source, "a redacted snapshot has no numbers, strings or binaries; "
				       "each is written as #Redacted<KIND,SIZE,CLASS>");
	BH_PUSH(values->rows,
		(struct bh_value_row){.path = bh_text_take(path),
				      .text = bh_text_take(&text),
				      .is_whole = !result.is_cut && !result.unreadable_count});
}

static void add_encoded(struct request *request, bh_text *path, const struct bh_message *message)
{
	const struct bh_process *process = request->process;
	uint64_t size = message->encoded ? process->encoded.at[message->encoded - 1].bytes.size : 0;
	bh_source_warn(request->source,
		       "a message from another node stays encoded until it is received, and is "
		       "written as #Encoded<BYTES>; `beamheap export` has it in full");
	BH_PUSH(request->values->rows,
		(struct bh_value_row){.path = bh_text_take(path),
				      .text = bh_format("#Encoded<%zu>", (size_t)size)});
}

// Keys are data, and are shown; but a cookie that is one stays hidden.
static void put_path(bh_text *out, const struct request *request, const struct bh_trail *trail)
{
	struct bh_style style = request->values->style;
	bh_text_add(out, trail->root);
	for (const struct bh_hop *hop = trail->hops; hop <= bh_trail_end(trail); hop++) {
		if (hop->kind != BH_TO_VALUE || bh_is_atom(hop->key)) {
			bh_put_hop(out, request->process, style, hop, true);
			continue;
		}
		BH_PUSH(*out, '[');
		bh_inspect(out, request->process, style, hop->key, KEY_BYTES);
		BH_PUSH(*out, ']');
	}
}

static bool add_value(void *context, const struct bh_trail *trail)
{
	struct request *request = context;
	const struct bh_hop *end = bh_trail_end(trail);
	bh_text path = {0};
	if (!count_value(request->values))
		return true;
	put_path(&path, request, trail);
	if (end->to)
		add_row(request, request->process, &path, end->to);
	else
		add_encoded(request, &path, &request->process->messages.at[end->index]);
	return true;
}

static struct bh_error *read_process(void *context, struct bh_process *process, unsigned worker)
{
	(void)worker;
	struct request *request = context;
	if (!bh_has_terms(&process->vitals))
		return bh_error_create(BH_FAILED, "cannot read the values of %s: %s",
				       bh_show_pid(process->node, process->vitals.pid).text,
				       bh_gap_reason(process->vitals.gap));
	struct bh_cache literals;
	bh_cache_init(&literals, process->node->memory, false);
	if (bh_source_has(request->source, BH_HAS_PRESENT))
		process->literal_cache = &literals.memory;
	request->process = process;
	struct bh_error *error =
		bh_follow_path(process, request->values->style, request->path, add_value, request);
	process->literal_cache = NULL;
	bh_cache_deinit(&literals);
	if (error && process->vitals.gap == BH_GAP_PARTIAL)
		bh_error_wrap(error, "some of its messages were not read, and in the rest");
	return error;
}

struct bh_error *bh_get_values(struct bh_values *values, struct bh_source *source,
			       struct bh_listing process, const struct bh_path *path)
{
	struct request request = {.values = values, .source = source, .path = path};
	return bh_source_load(source, process, read_process, &request);
}

static struct bh_error *read_rows(void *context, struct bh_process *part, unsigned worker)
{
	(void)worker;
	struct request *request = context;
	struct bh_values *values = request->values;
	uint64_t position = request->table->key_position - 1;
	BH_EACH(row, part->rows) {
		struct bh_object tuple = bh_open(part, row->term);
		if (position >= tuple.child_count)
			continue;
		bh_term key = tuple.children[position];
		bool is_wanted = !request->key || bh_matches_pattern(part, request->key, key);
		if (!is_wanted && row != part->rows.at)
			continue;
		pthread_mutex_lock(&request->lock);
		if (!is_wanted && !request->other_key.count) {
			bh_inspect(&request->other_key, part, values->style, key, KEY_BYTES);
		} else if (is_wanted && count_value(values)) {
			bh_text path = {0};
			bh_text_add(&path, "row[");
			bh_inspect(&path, part, values->style, key, KEY_BYTES);
			BH_PUSH(path, ']');
			add_row(request, part, &path, row->term);
		}
		pthread_mutex_unlock(&request->lock);
	}
	return NULL;
}

static struct bh_error *check_source(struct bh_source *source, const struct bh_pattern *key)
{
	if (!bh_source_has(source, BH_HAS_STORED_TERMS))
		return bh_error_hint(
			bh_error_create(BH_FAILED,
					"a crash dump has the sizes of tables, but not their rows"),
			"A running node, a snapshot and a core have them.");
	if (key && bh_source_node(source)->is_redacted && bh_pattern_has_data(key))
		return bh_error_create(BH_FAILED,
				       "a redacted snapshot has no numbers, strings or "
				       "binaries, so it cannot tell which row has that key");
	return NULL;
}

static struct bh_error *explain_absence(struct request *request, const char *name)
{
	struct bh_error *error = bh_error_create(
		BH_FAILED, "no row of %s has that key%s", name,
		request->table->is_estimate ? ", but the table changed while it was read" : "");
	if (!request->other_key.count)
		return bh_error_hint(error, "The table is empty.");
	return bh_error_hint(error, "It has %s, and one key is %s",
			     bh_show_many(request->table->row_count, "row", "rows").text,
			     bh_text_string(&request->other_key));
}

struct bh_error *bh_get_rows(struct bh_values *values, struct bh_source *source, const char *table,
			     const struct bh_pattern *key)
{
	size_t index = 0;
	BH_TRY(bh_source_open_stores(source, false));
	BH_TRY(check_source(source, key));
	BH_TRY(bh_choose_table(source, table, &index));
	struct request request = {.values = values,
				  .source = source,
				  .table = &bh_source_stores(source)->tables.at[index],
				  .key = key,
				  .lock = PTHREAD_MUTEX_INITIALIZER};
	struct bh_owner owner = {BH_OF_TABLE, index};
	struct bh_error *error = bh_source_visit(
		source, &(bh_owners){.at = &owner, .count = 1, .capacity = 1}, read_rows, &request);
	error = error ? error : bh_source_measure(source, NULL);
	if (!error && key && !values->count)
		error = explain_absence(&request, table);
	if (request.table->is_estimate)
		bh_source_warn(source,
			       "the table changed while it was read, so rows may be missing; "
			       "--freeze reads the node at one instant");
	bh_text_deinit(&request.other_key);
	return error;
}
