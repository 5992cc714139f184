// A node's part of the report: the rows of `why`, `memory`, `procs`, `proc`, `ets` and `bins`.
#include "analysis/tree/tree.h"
#include "base/utf8.h"
#include "graph/graph.h"
#include "os/room.h"
#include "output/html/html.h"
#include "output/json/stores.h"

#define BRANCHES 300
#define STORE_ROWS 2000 // in each list of `memory`
#define BINARY_HOLDERS 20
#define FEWEST_FRAMES 40
#define MOST_SHAPES 40

#define EXCERPT(spelling, kind, vec, most, total)                                                  \
	bh_html_excerpt(BH_JSON_ARRAY(spelling, kind, vec, most), total)

// What text shows in place of a path or a shape. Most rows have none.
static void set_label(json_t *row, const char *key, const char *label)
{
	if (label)
		json_object_set_new(row, key, bh_json_text(bh_bytes_of(label)));
}

// Each gets `above`: the index of the row that contains it, or null at a root. It is -1 if that row
// was cut off, which can happen to one of the same size.
static json_t *holders_value(const struct bh_spelling *spelling, const struct bh_detail *detail,
			     size_t most)
{
	json_t *list = EXCERPT(spelling, holder, detail->holders, most, detail->holder_count);
	json_t *rows = json_object_get(list, "rows");
	struct bh_map numbers = {0};
	for (size_t i = 0; i < json_array_size(rows); i++)
		*bh_map_at(&numbers, detail->holders.at[i].id) = i + 1;
	for (size_t i = 0; i < json_array_size(rows); i++) {
		const struct bh_holder_row *holder = &detail->holders.at[i];
		json_t *row = json_array_get(rows, i);
		json_int_t above =
			holder->above ? (json_int_t)bh_map_get(&numbers, holder->above) - 1 : 0;
		json_object_set_new(row, "above",
				    holder->above ? json_integer(above) : json_null());
		set_label(row, "label", holder->label);
		set_label(row, "shape_label", holder->shape_label);
		if (holder->ends_in_slot)
			json_object_set_new(row, "ends_in_slot", json_true());
	}
	bh_map_deinit(&numbers);
	return list;
}

static json_t *shapes_value(const struct bh_spelling *spelling, const struct bh_detail *detail,
			    size_t most)
{
	json_t *list = EXCERPT(spelling, shape, detail->shapes, most, detail->shape_count);
	json_t *rows = json_object_get(list, "rows");
	for (size_t i = 0; i < json_array_size(rows); i++)
		set_label(json_array_get(rows, i), "label", detail->shapes.at[i].label);
	return list;
}

// Each gets `sender_count`, which is of the senders before they were cut, and `has_more_senders` if
// there may have been too many to count.
static json_t *mailbox_value(const struct bh_spelling *spelling, const struct bh_detail *detail,
			     size_t most)
{
	json_t *list = EXCERPT(spelling, mailbox, detail->mailbox, most, detail->mailbox_count);
	json_t *rows = json_object_get(list, "rows");
	for (size_t i = 0; i < json_array_size(rows); i++) {
		uint64_t count = detail->mailbox.at[i].sender_count;
		bh_json_set(json_array_get(rows, i), "sender_count", count);
		json_object_set_new(json_array_get(rows, i), "has_more_senders",
				    json_boolean(count >= BH_MOST_SENDERS));
	}
	return list;
}

static json_t *detail_value(const struct bh_spelling *spelling, const struct bh_detail *detail,
			    size_t most, size_t limit)
{
	size_t shapes = bh_min(most, bh_room(MOST_SHAPES, limit));
	return json_pack("{s:o, s:o, s:o, s:o}", "holders", holders_value(spelling, detail, most),
			 "shapes", shapes_value(spelling, detail, shapes), "mailbox",
			 mailbox_value(spelling, detail, shapes), "stack",
			 EXCERPT(spelling, frame, detail->stack, bh_max(most, FEWEST_FRAMES),
				 detail->stack.count));
}

static json_t *make_process(const struct bh_spelling *spelling, void *context, size_t index)
{
	const struct bh_excerpt *excerpt = context;
	const struct bh_chosen_process *chosen = &excerpt->processes.at[index];
	const struct bh_process_row *row = chosen->row;
	json_t *value = bh_json_row(spelling, &bh_process_table, row);
	bh_json_set(value, "group", chosen->group);
	bh_json_set(value, "total_bytes", chosen->total_bytes);
	bh_json_set(value, "least_bytes", bh_least_bytes(&row->vitals));
	bh_json_set(value, "term_bytes", row->reached_bytes + row->backlog_bytes);
	bh_json_set(value, "used_binary_bytes", chosen->used_binary_bytes);
	if (row->detail && chosen->detail_rows)
		json_object_set_new(
			value, "detail",
			detail_value(spelling, row->detail, chosen->detail_rows, excerpt->limit));
	return value;
}

static json_t *make_group(const struct bh_spelling *spelling, void *context, size_t index)
{
	const struct bh_chosen_group *chosen = &((struct bh_excerpt *)context)->groups.at[index];
	json_t *value = bh_json_row(spelling, &bh_group_table, chosen->row);
	bh_json_set(value, "id", chosen->id);
	bh_json_set(value, "total_bytes", chosen->total_bytes);
	return value;
}

static json_t *make_table(const struct bh_spelling *spelling, void *context, size_t index)
{
	const struct bh_excerpt *excerpt = context;
	const struct bh_chosen_table *chosen = &excerpt->tables.at[index];
	const struct bh_contents *contents = chosen->row->contents;
	size_t most = chosen->detail_rows;
	json_t *value = bh_json_row(spelling, &bh_ets_table, chosen->row);
	bh_json_set(value, "total_bytes", chosen->total_bytes);
	if (!contents || !most || !bh_source_has(excerpt->verdict.source, BH_HAS_STORED_TERMS))
		return value;
	json_t *detail = detail_value(spelling, &contents->detail, most, excerpt->limit);
	json_object_update_new(detail, json_pack("{s:o, s:o, s:o}", "row_shapes",
						 EXCERPT(spelling, row_shape, contents->row_shapes,
							 most, contents->row_shape_count),
						 "largest_rows",
						 EXCERPT(spelling, large_row, contents->largest,
							 most, contents->largest.count),
						 "repeats",
						 EXCERPT(spelling, repeat, contents->repeats, most,
							 contents->repeats.count)));
	json_object_set_new(value, "detail", detail);
	return value;
}

static json_t *totals_value(const struct bh_excerpt *excerpt)
{
	const uint64_t *memory = excerpt->memory_bytes;
	const uint64_t *binaries = excerpt->binary_bytes;
	json_t *totals = json_object();
	bh_json_set(totals, "processes", memory[BH_OF_PROCESS] + binaries[BH_OF_PROCESS]);
	bh_json_set(totals, "tables", memory[BH_OF_TABLE] + binaries[BH_OF_TABLE]);
	bh_json_set(totals, "persistent_terms",
		    memory[BH_OF_PERSISTENT_TERM] + binaries[BH_OF_PERSISTENT_TERM]);
	bh_json_set(totals, "timers", memory[BH_OF_TIMERS] + binaries[BH_OF_TIMERS]);
	bh_json_set(totals, "ports",
		    memory[BH_OF_PORT] + binaries[BH_OF_PORT] + binaries[BH_OF_CONNECTION]);
	bh_json_set(totals, "other_binaries",
		    binaries[BH_OF_MODULE] + binaries[BH_OF_VM] +
			    bh_known(excerpt->verdict.reading.binaries.unheld_bytes));
	return totals;
}

// How long each list was before it was cut.
static json_t *counts_value(const struct bh_verdict *verdict)
{
	const struct bh_reading *reading = &verdict->reading;
	json_t *counts = json_object();
	bh_json_set(counts, "processes", reading->processes.process_count);
	bh_json_set(counts, "groups", verdict->groups.count);
	bh_json_set(counts, "tables", reading->tables.count);
	bh_json_set(counts, "holders", reading->binaries.sums.count);
	bh_json_set(counts, "carriers", reading->usage.carriers.count);
	bh_json_set(counts, "pins", reading->usage.pins.count);
	bh_json_set(counts, "unreached", reading->usage.unreached.count);
	bh_json_set(counts, "tags", reading->usage.tagged.count);
	bh_json_set(counts, "persistent_terms", reading->summaries.terms.count);
	bh_json_set(counts, "timers", reading->summaries.timers.count);
	bh_json_set(counts, "ports", reading->summaries.ports.count);
	bh_json_set(counts, "resources", reading->summaries.resources.count);
	bh_json_set(counts, "modules", reading->summaries.modules.count);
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

// Processes that were added up to fit the budget have lost their parents.
static void write_tree(struct bh_json *json, struct bh_reading *reading, size_t limit)
{
	if (reading->processes.crowds.rows.count)
		return;
	struct bh_tree tree;
	bh_tree_init(&tree, reading, BH_NONE);
	bh_json_count(json, "tree_bytes", tree.sum.total_bytes);
	BH_JSON_ROWS(json, "applications", application, tree.applications, 0);
	BH_JSON_ROWS(json, "branches", branch, tree.branches, bh_room(BRANCHES, limit));
	bh_tree_deinit(&tree);
}

void bh_html_node(struct bh_html *html, struct bh_excerpt *excerpt)
{
	struct bh_verdict *verdict = &excerpt->verdict;
	const struct bh_source *source = verdict->source;
	struct bh_json json;
	struct bh_description about = bh_describe_source(source, verdict->view.style);
	bh_html_part(html, "node", &json, &about, verdict->view.style);
	bh_json_string(&json, "argument", about.argument);
	bh_json_count(&json, "threshold_bytes", verdict->threshold_bytes);
	if (bh_source_has(source, BH_HAS_CRASH)) {
		json_t *crash = bh_json_row(&json.spelling, &bh_crash_table, &verdict->death);
		json_object_set_new(crash, "date", bh_json_text(bh_bytes_of(about.date)));
		bh_json_value(&json, "crash", crash);
	}
	BH_JSON_ROWS(&json, "findings", finding, verdict->findings, 0);
	bh_json_words(&json, "unjudged", verdict->unjudged.at, verdict->unjudged.count);
	bh_json_value(&json, "counts", counts_value(verdict));
	bh_json_value(&json, "totals", totals_value(excerpt));
	bh_json_list(&json, "groups", excerpt->groups.count, make_group, excerpt);
	bh_json_list(&json, "processes", excerpt->processes.count, make_process, excerpt);
	bh_json_list(&json, "tables", excerpt->tables.count, make_table, excerpt);
	if (verdict->reading.stores) {
		write_tree(&json, &verdict->reading, excerpt->limit);
		write_stores(&json, &verdict->reading, excerpt->limit);
	}
	bh_json_end(&json);
}
