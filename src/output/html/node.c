// A node's part of the report: the rows of `why`, `memory`, `procs`, `proc`, `ets` and `bins`.
#include "base/utf8.h"
#include "os/room.h"
#include "output/html/html.h"
#include "output/json/stores.h"
#include "output/text/reports.h"

#define STORE_ROWS 2000 // in each list of `memory`
#define BINARY_HOLDERS 20
#define FEWEST_FRAMES 40
#define MOST_SHAPES 40

static json_t *rows_value(const struct bh_json *json, const struct bh_column *columns,
			  const void *rows, size_t count, size_t stride)
{
	json_t *list = json_array();
	for (size_t i = 0; i < count; i++)
		json_array_append_new(list,
				      bh_json_row(json, columns, (const char *)rows + i * stride));
	return list;
}

#define EXCERPT(json, columns, vec, most, total)                                                   \
	bh_html_excerpt(                                                                           \
		rows_value(json, columns, (vec).at, bh_min((vec).count, most), sizeof(*(vec).at)), \
		total)

// Each gets `above`: the index of the row that contains it, or null at a root. It is -1 if that row
// was cut off, which can happen to one of the same size.
static json_t *holders_value(const struct bh_json *json, const struct bh_detail *detail,
			     size_t most)
{
	json_t *list =
		EXCERPT(json, bh_holder_columns, detail->holders, most, detail->holder_count);
	json_t *rows = json_object_get(list, "rows");
	struct bh_map numbers = {0};
	for (size_t i = 0; i < json_array_size(rows); i++)
		*bh_map_at(&numbers, detail->holders.at[i].id) = i + 1;
	for (size_t i = 0; i < json_array_size(rows); i++) {
		size_t above = detail->holders.at[i].above;
		json_object_set_new(
			json_array_get(rows, i), "above",
			above ? json_integer((json_int_t)bh_map_get(&numbers, above) - 1)
			      : json_null());
	}
	bh_map_deinit(&numbers);
	return list;
}

static json_t *detail_value(const struct bh_json *json, const struct bh_detail *detail, size_t most,
			    size_t limit)
{
	size_t shapes = bh_min(most, bh_room(MOST_SHAPES, limit));
	return json_pack(
		"{s:o, s:o, s:o, s:o}", "holders", holders_value(json, detail, most), "shapes",
		EXCERPT(json, bh_shape_columns, detail->shapes, shapes, detail->shape_count),
		"mailbox",
		EXCERPT(json, bh_mailbox_columns, detail->mailbox, shapes, detail->mailbox_count),
		"stack",
		EXCERPT(json, bh_stack_columns, detail->stack, bh_max(most, FEWEST_FRAMES),
			detail->stack.count));
}

static json_t *make_process(const struct bh_json *json, void *context, size_t index)
{
	const struct bh_excerpt *excerpt = context;
	const struct bh_chosen_process *chosen = &excerpt->processes.at[index];
	const struct bh_process_row *row = chosen->row;
	json_t *value = bh_json_row(json, bh_process_columns, row);
	bh_html_set(value, "group", chosen->group);
	bh_html_set(value, "total_bytes", chosen->total_bytes);
	bh_html_set(value, "least_bytes", bh_least_bytes(&row->vitals));
	bh_html_set(value, "term_bytes", row->reached_bytes + row->backlog_bytes);
	bh_html_set(value, "used_binary_bytes", chosen->used_binary_bytes);
	if (row->detail && chosen->detail_rows)
		json_object_set_new(
			value, "detail",
			detail_value(json, row->detail, chosen->detail_rows, excerpt->limit));
	return value;
}

static json_t *make_group(const struct bh_json *json, void *context, size_t index)
{
	const struct bh_chosen_group *chosen = &((struct bh_excerpt *)context)->groups.at[index];
	json_t *value = bh_json_row(json, bh_group_columns, chosen->row);
	bh_html_set(value, "id", chosen->id);
	bh_html_set(value, "total_bytes", chosen->total_bytes);
	return value;
}

static json_t *make_table(const struct bh_json *json, void *context, size_t index)
{
	const struct bh_excerpt *excerpt = context;
	const struct bh_chosen_table *chosen = &excerpt->tables.at[index];
	const struct bh_contents *contents = chosen->row->contents;
	size_t most = chosen->detail_rows;
	json_t *value = bh_json_row(json, bh_table_columns, chosen->row);
	bh_html_set(value, "total_bytes", chosen->total_bytes);
	if (!contents || !most || json->is_of_crash)
		return value;
	json_t *detail = detail_value(json, &contents->detail, most, excerpt->limit);
	json_object_update_new(detail,
			       json_pack("{s:o, s:o, s:o}", "row_shapes",
					 EXCERPT(json, bh_row_shape_columns, contents->row_shapes,
						 most, contents->row_shape_count),
					 "largest_rows",
					 EXCERPT(json, bh_large_row_columns, contents->largest,
						 most, contents->largest.count),
					 "repeats",
					 EXCERPT(json, bh_repeat_columns, contents->repeats, most,
						 contents->repeats.count)));
	json_object_set_new(value, "detail", detail);
	return value;
}

static json_t *totals_value(const struct bh_excerpt *excerpt)
{
	const uint64_t *memory = excerpt->memory_bytes;
	const uint64_t *binaries = excerpt->binary_bytes;
	json_t *totals = json_object();
	bh_html_set(totals, "processes", memory[BH_OF_PROCESS] + binaries[BH_OF_PROCESS]);
	bh_html_set(totals, "tables", memory[BH_OF_TABLE] + binaries[BH_OF_TABLE]);
	bh_html_set(totals, "persistent_terms",
		    memory[BH_OF_PERSISTENT_TERM] + binaries[BH_OF_PERSISTENT_TERM]);
	bh_html_set(totals, "timers", memory[BH_OF_TIMERS] + binaries[BH_OF_TIMERS]);
	bh_html_set(totals, "ports",
		    memory[BH_OF_PORT] + binaries[BH_OF_PORT] + binaries[BH_OF_CONNECTION]);
	bh_html_set(totals, "other_binaries",
		    binaries[BH_OF_MODULE] + binaries[BH_OF_VM] +
			    bh_known(excerpt->verdict.reading.binaries.unheld_bytes));
	return totals;
}

// How long each list was before it was cut.
static json_t *counts_value(const struct bh_verdict *verdict)
{
	const struct bh_reading *reading = &verdict->reading;
	json_t *counts = json_object();
	bh_html_set(counts, "processes", reading->processes.process_count);
	bh_html_set(counts, "groups", verdict->groups.count);
	bh_html_set(counts, "tables", reading->tables.count);
	bh_html_set(counts, "holders", reading->binaries.sums.count);
	bh_html_set(counts, "carriers", reading->usage.carriers.count);
	bh_html_set(counts, "pins", reading->usage.pins.count);
	bh_html_set(counts, "unreached", reading->usage.unreached.count);
	bh_html_set(counts, "tags", reading->usage.tagged.count);
	bh_html_set(counts, "persistent_terms", reading->summaries.terms.count);
	bh_html_set(counts, "timers", reading->summaries.timers.count);
	bh_html_set(counts, "ports", reading->summaries.ports.count);
	bh_html_set(counts, "resources", reading->summaries.resources.count);
	bh_html_set(counts, "modules", reading->summaries.modules.count);
	return counts;
}

static void write_binaries(struct bh_json *json, struct bh_reading *reading, size_t limit)
{
	json_t *counts = json_array();
	BH_EACH(binary, reading->binaries.rows) {
		json_array_append_new(counts, bh_json_number(binary->holders.count));
		binary->holders.count =
			bh_min(binary->holders.count, bh_room(BINARY_HOLDERS, limit));
	}
	bh_json_value(json, "binary_holder_counts", counts);
	bh_binaries_rank(&reading->binaries);
	bh_json_binaries(json, reading);
}

static void write_stores(struct bh_json *json, struct bh_reading *reading, size_t limit)
{
	json_t *meanings = json_object();
	for (enum bh_line line = 0; line < BH_LINES; line++)
		json_object_set_new(meanings, bh_line_name(line),
				    json_string(bh_line_meaning(reading->source, line)));
	bh_json_value(json, "meanings", meanings);
	bh_json_memory(json, reading, bh_room(STORE_ROWS, limit));
	write_binaries(json, reading, limit);
}

void bh_html_node(struct bh_html *html, struct bh_excerpt *excerpt)
{
	struct bh_verdict *verdict = &excerpt->verdict;
	const struct bh_source *source = verdict->source;
	struct bh_json json;
	bh_html_part(html, "node", &json, source, verdict->view.style);
	bh_json_value(&json, "argument", bh_json_text(bh_bytes_of(source->argument)));
	bh_json_value(&json, "is_redacted", json_boolean(source->facts.is_redacted));
	bh_json_value(&json, "threshold_bytes", bh_json_number(verdict->threshold_bytes));
	if (bh_source_crash(source)) {
		json_t *crash = bh_json_row(&json, bh_death_columns, &verdict->death);
		json_object_set_new(crash, "date",
				    bh_json_text(bh_bytes_of(bh_source_crash(source)->date)));
		bh_json_value(&json, "crash", crash);
	}
	BH_JSON_ROWS(&json, "findings", bh_finding_columns, verdict->findings, 0);
	bh_json_words(&json, "unjudged", verdict->unjudged.at, verdict->unjudged.count);
	bh_json_value(&json, "counts", counts_value(verdict));
	bh_json_value(&json, "totals", totals_value(excerpt));
	bh_json_list(&json, "groups", excerpt->groups.count, make_group, excerpt);
	bh_json_list(&json, "processes", excerpt->processes.count, make_process, excerpt);
	bh_json_list(&json, "tables", excerpt->tables.count, make_table, excerpt);
	if (verdict->reading.stores)
		write_stores(&json, &verdict->reading, excerpt->limit);
	bh_json_end(&json);
}
