#include "analysis/process/detail.h"

#include "analysis/process/labels.h"
#include "term/print.h"

#define SAMPLE_WIDTH 160
#define MAIN_SHARE 0.6
#define LEAST_SEARCHED_BYTES (64 * BH_KIB) // of a shape whose builders are looked for

// Sorts by weight, heaviest first, and then by index.
struct ranked {
	uint64_t weight, index;
};
typedef BH_VEC(struct ranked) ranking;

static int compare_ranked(const void *a, const void *b)
{
	const struct ranked *left = a;
	const struct ranked *right = b;
	return left->weight != right->weight ? bh_order(right->weight, left->weight)
					     : bh_order(left->index, right->index);
}

// Returns how many there were.
static uint64_t keep_first(ranking *list, size_t limit)
{
	uint64_t count = list->count;
	BH_SORT(*list, compare_ranked);
	list->count = bh_limited(count, limit);
	return count;
}

static char *sample_text(struct bh_graph *graph, bh_term term)
{
	bh_text text = {0};
	if (!graph->holders.style.show_data || !term)
		return NULL;
	bh_print_preview(&text, graph->process, graph->holders.style, term, SAMPLE_WIDTH);
	return bh_text_take(&text);
}

static char *take_if_any(bh_text *text)
{
	return text->count ? bh_text_take(text) : NULL;
}

static void add_labels(struct bh_holder_row *row, struct bh_labels *labels, uint32_t id)
{
	BH_AUTO_TEXT bh_text text = {0};
	struct bh_slot_name name = bh_holder_variable(labels, id, &row->ends_in_slot);
	row->variable = name.variable ? bh_format("%s", name.variable) : NULL;
	row->origin = name.origin ? bh_format("%s", name.origin) : NULL;
	bh_put_shape_label(&text, labels, id);
	row->shape_label = take_if_any(&text);
	bh_put_label(&text, labels, id);
	row->label = strcmp(bh_text_string(&text), row->path) != 0 ? bh_text_take(&text) : NULL;
}

static struct bh_holder_row holder_row(struct bh_labels *labels, uint32_t id)
{
	struct bh_graph *graph = labels->graph;
	struct bh_holders *holders = &graph->holders;
	bh_text path = {0};
	bh_text shape = {0};
	bh_put_path(&path, holders, id);
	bh_put_holder_shape(&shape, holders, id);
	const struct bh_holder *holder = &holders->all.at[id];
	struct bh_holder_row row = {
		.path = bh_text_take(&path),
		.shape = shape.count ? bh_text_take(&shape) : NULL,
		.sample = sample_text(graph, holders->buckets.at[holder->main_bucket].sample),
		.count = holder->count,
		.retained_bytes = holder->retained_bytes,
		.id = id};
	add_labels(&row, labels, id);
	BH_EACH(group, graph->groups) {
		if (group->holder == id) {
			free(row.shape_label);
			row.shape_label = NULL;
			free(row.shape);
			row.shape = bh_format("%s", group->shape);
			row.count = group->count;
		}
	}
	return row;
}

static void list_holders(struct bh_detail *detail, struct bh_labels *labels,
			 const struct bh_view *view)
{
	const struct bh_holders *holders = &labels->graph->holders;
	BH_AUTO_FREE uint32_t *depths = bh_alloc(holders->all.count, sizeof(*depths));
	ranking list = {0};
	for (uint32_t id = 1; id < holders->all.count; id++) {
		const struct bh_holder *holder = &holders->all.at[id];
		if (!holder->is_focused || holder->is_group)
			continue;
		depths[id] = holder->sharer_count ? bh_max(depths[holder->sharers[0]], 1)
						  : depths[holder->parent] + 1;
		if (holder->retained_bytes && depths[id] <= view->depth &&
		    !(view->is_for_people && bh_is_scaffolding(labels, id)))
			BH_PUSH(list, (struct ranked){holder->retained_bytes, id});
	}
	detail->holder_count = keep_first(&list, view->limit);
	struct bh_map shown = {0};
	BH_EACH(entry, list) {
		struct bh_holder_row row = holder_row(labels, (uint32_t)entry->index);
		row.depth = depths[entry->index] - 1;
		row.above = holders->all.at[row.id].parent;
		while (row.above && !bh_map_get(&shown, row.above))
			row.above = holders->all.at[row.above].parent;
		*bh_map_at(&shown, row.id) = 1;
		BH_PUSH(detail->holders, row);
	}
	bh_map_deinit(&shown);
	free(list.at);
}

// A lone pair is most often a key with its value, and then no code has its tag.
static char *builders_text(struct bh_graph *graph, bh_term sample, uint64_t count)
{
	struct bh_node *node = graph->process->node;
	struct bh_style style = graph->holders.style;
	struct bh_code_names *names = node->code_names;
	struct bh_object object = bh_open(graph->process, sample);
	bool is_tuple = object.kind == BH_TUPLE;
	bh_term name = is_tuple ? bh_tuple_tag(&object) : bh_struct_module(graph->process, &object);
	if (is_tuple && object.child_count == 2 && count == 1)
		return NULL;
	const json_t *builders =
		names && name ? names->list_builders(names, name, is_tuple ? object.child_count : 0)
			      : NULL;
	bh_text text = {0};
	for (size_t i = 0; i < json_array_size(builders); i++) {
		const char *module = NULL;
		const char *function = NULL;
		int arity = 0;
		if (json_unpack(json_array_get(builders, i), "[s, s, i]", &module, &function,
				&arity))
			continue;
		bh_text_add(&text, !i ? "" : i + 1 < json_array_size(builders) ? ", " : " or ");
		bh_put_source_function_text(
			&text, bh_plain_atom_text(node, style, bh_bytes_of(module)),
			bh_plain_atom_text(node, style, bh_bytes_of(function)).at, (unsigned)arity,
			style.is_elixir);
	}
	return take_if_any(&text);
}

// For each shape, its largest bucket.
static uint32_t *find_examples(const struct bh_holders *holders)
{
	uint32_t *examples = bh_alloc(holders->shapes.count, sizeof(*examples));
	for (uint32_t id = 1; id < holders->buckets.count; id++) {
		uint32_t *best = &examples[holders->buckets.at[id].shape];
		if (holders->buckets.at[id].count > holders->buckets.at[*best].count)
			*best = id;
	}
	return examples;
}

static void list_shapes(struct bh_detail *detail, struct bh_labels *labels,
			const struct bh_view *view)
{
	struct bh_graph *graph = labels->graph;
	const struct bh_shape *shapes = graph->holders.shapes.at;
	BH_AUTO_FREE uint32_t *examples = find_examples(&graph->holders);
	ranking list = {0};
	for (size_t i = 0; i < graph->holders.shapes.count; i++) {
		if (shapes[i].retained_bytes || shapes[i].count)
			BH_PUSH(list, (struct ranked){shapes[i].retained_bytes, i});
	}
	detail->shape_count = keep_first(&list, view->limit);
	BH_EACH(entry, list) {
		const struct bh_shape *shape = &shapes[entry->index];
		const struct bh_bucket *example =
			&graph->holders.buckets.at[examples[entry->index]];
		bool is_worth_a_search =
			view->with_builders && shape->retained_bytes >= LEAST_SEARCHED_BYTES;
		bh_text label = {0};
		bh_put_bucket_label(&label, labels, example);
		BH_PUSH(detail->shapes,
			(struct bh_shape_row){.shape = bh_format("%s", shape->name),
					      .label = take_if_any(&label),
					      .built_in = is_worth_a_search
								  ? builders_text(graph,
										  example->sample,
										  shape->count)
								  : NULL,
					      .count = shape->count,
					      .shallow_bytes = shape->shallow_bytes,
					      .retained_bytes = shape->retained_bytes});
	}
	free(list.at);
}

void bh_put_sender(bh_text *out, struct bh_process *process, struct bh_style style, bh_term sender)
{
	struct bh_object object = bh_open(process, sender);
	struct bh_bytes name = bh_plain_name(process->node, style, sender);
	if (object.kind == BH_PID || object.kind == BH_PORT)
		bh_put_identity(out, process->node, &object);
	else if (object.kind == BH_ATOM)
		bh_text_append(out, name.at, name.size);
	else
		bh_text_add(out, "undefined");
}

static void list_senders(struct bh_mailbox_row *row, struct bh_graph *graph,
			 const struct bh_map *senders, size_t limit)
{
	ranking list = {0};
	for (size_t i = 0; i < senders->capacity; i++) {
		if (senders->entries[i].key)
			BH_PUSH(list, (struct ranked){senders->entries[i].value,
						      senders->entries[i].key});
	}
	row->sender_count = keep_first(&list, limit);
	BH_EACH(entry, list) {
		bh_text text = {0};
		bh_put_sender(&text, graph->process, graph->holders.style, entry->index);
		if (row->senders.count < BH_NAMED_SENDERS && bh_is_local_pid(entry->index))
			row->sender_pids[row->senders.count] = entry->index;
		BH_PUSH(row->senders, bh_text_take(&text));
	}
	free(list.at);
}

static void list_mailbox(struct bh_detail *detail, struct bh_graph *graph, size_t limit)
{
	ranking list = {0};
	for (size_t i = 0; i < graph->groups.count; i++)
		BH_PUSH(list,
			(struct ranked){
				graph->holders.all.at[graph->groups.at[i].holder].retained_bytes,
				i});
	detail->mailbox_count = keep_first(&list, limit);
	BH_EACH(entry, list) {
		const struct bh_message_group *group = &graph->groups.at[entry->index];
		struct bh_mailbox_row row = {.shape = bh_format("%s", group->shape),
					     .sample = sample_text(graph, group->sample->term),
					     .count = group->count,
					     .retained_bytes = entry->weight};
		list_senders(&row, graph, &group->senders, limit);
		BH_PUSH(detail->mailbox, row);
	}
	free(list.at);
}

static void find_main(struct bh_detail *detail, struct bh_labels *labels)
{
	struct bh_graph *graph = labels->graph;
	const struct bh_holder *all = graph->holders.all.at;
	BH_AUTO_FREE uint32_t *heaviest = bh_alloc(graph->holders.all.count, sizeof(*heaviest));
	for (uint32_t id = 1; id < graph->holders.all.count; id++) {
		uint32_t *best = &heaviest[all[id].parent];
		if (id != graph->mailbox &&
		    all[id].retained_bytes > (*best ? all[*best].retained_bytes : 0))
			*best = id;
	}
	uint32_t main = BH_TOP_HOLDER;
	for (uint32_t next = heaviest[main]; next; main = next, next = heaviest[next]) {
		// A container of a few is only a wrapper.
		bool is_element = bh_starts_with(all[next].step, "[") &&
				  all[next].count > 4 * all[main].count;
		if (!all[main].is_group &&
		    (is_element || (double)all[next].retained_bytes <
					   MAIN_SHARE * (double)all[main].retained_bytes))
			break;
	}
	if (main == BH_TOP_HOLDER)
		return;
	detail->main = holder_row(labels, main);
	uint32_t root = main;
	while (!all[root].is_absolute)
		root = all[root].sharer_count ? all[root].sharers[0] : all[root].parent;
	for (size_t i = 0; i < graph->folds.count; i++) {
		if (graph->folds.at[i].holder == root)
			detail->main_frame = detail->stack.at[i];
	}
}

// A caller monitors whom it calls. With other monitors too, the name that it kept for its error
// message has to do.
struct bh_error *bh_check_walk(const struct bh_graph *graph)
{
	if (graph->lacks_room)
		return bh_error_hint(
			bh_error_create(
				BH_TOO_LARGE,
				"the graph of the process's terms does not fit in --max-memory"),
			"Raise that, or if the node is running, save the process with `beamheap "
			"snap --process` and read the file elsewhere.");
	return graph->has_ring ? bh_ring_fault() : NULL;
}

static bool focus(struct bh_graph *graph, const char *path)
{
	if (bh_holders_focus(&graph->holders, path))
		return true;
	struct bh_labels labels;
	bh_labels_init(&labels, graph);
	uint32_t id = bh_find_label(&labels, path);
	bh_labels_deinit(&labels);
	BH_AUTO_TEXT bh_text plain = {0};
	bh_put_path(&plain, &graph->holders, id);
	return id != BH_TOP_HOLDER && bh_holders_focus(&graph->holders, bh_text_string(&plain));
}

// A path may have been copied from output in the other syntax.
static struct bh_error *build(struct bh_graph *graph, struct bh_marks *marks,
			      const struct bh_view *view, struct bh_detail *detail)
{
	struct bh_style style = view->style;
	for (int tries = 0; tries < 2; tries++, style.is_elixir = !style.is_elixir) {
		bh_graph_init(graph, marks, style);
		bh_graph_walk(graph, NULL, NULL);
		BH_TRY(bh_check_walk(graph));
		if (!view->path || focus(graph, view->path))
			break;
		if (tries)
			return bh_error_hint(
				bh_error_create(BH_FAILED,
						"the process has nothing on its heap at %s",
						view->path),
				"Without --path, the holders that it does have are listed. Atoms, "
				"small integers and literals take no room, and have no path.");
		bh_graph_deinit(graph);
	}
	if (view->path)
		bh_graph_walk(graph, NULL, NULL);
	BH_TRY(bh_check_walk(graph));
	BH_EACH(fold, graph->folds)
		BH_PUSH(detail->stack,
			(struct bh_stack_row){
				.site = fold->site,
				.repeat = fold->repeat,
				.retained_bytes =
					graph->holders.all.at[fold->holder].retained_bytes});
	return NULL;
}

struct bh_error *bh_detail_init(struct bh_detail *detail, struct bh_marks *marks,
				const struct bh_view *view)
{
	*detail = (struct bh_detail){0};
	struct bh_graph graph;
	struct bh_error *error = build(&graph, marks, view, detail);
	if (!error) {
		struct bh_labels labels;
		bh_labels_init(&labels, &graph);
		labels.row_fields = view->row_fields;
		list_holders(detail, &labels, view);
		list_shapes(detail, &labels, view);
		list_mailbox(detail, &graph, view->limit);
		find_main(detail, &labels);
		if (view->with_clues)
			bh_find_clues(&detail->clues, &labels);
		bh_labels_deinit(&labels);
	}
	bh_graph_deinit(&graph);
	return error;
}

static void free_holder_row(struct bh_holder_row *row)
{
	free(row->path);
	free(row->shape);
	free(row->label);
	free(row->shape_label);
	free(row->variable);
	free(row->origin);
	free(row->sample);
}

static void free_shape_row(struct bh_shape_row *row)
{
	free(row->shape);
	free(row->label);
	free(row->built_in);
}

void bh_detail_cut(struct bh_detail *detail, size_t limit)
{
	detail->holder_count = detail->holders.count;
	detail->shape_count = detail->shapes.count;
	while (detail->holders.count > bh_limited(detail->holder_count, limit))
		free_holder_row(&detail->holders.at[--detail->holders.count]);
	while (detail->shapes.count > bh_limited(detail->shape_count, limit))
		free_shape_row(&detail->shapes.at[--detail->shapes.count]);
}

void bh_detail_deinit(struct bh_detail *detail)
{
	BH_EACH(row, detail->holders)
		free_holder_row(row);
	BH_EACH(row, detail->shapes)
		free_shape_row(row);
	BH_EACH(row, detail->mailbox) {
		free(row->shape);
		free(row->sample);
		bh_strings_deinit(&row->senders);
	}
	free_holder_row(&detail->main);
	bh_clues_deinit(&detail->clues);
	free(detail->stack.at);
	free(detail->holders.at);
	free(detail->shapes.at);
	free(detail->mailbox.at);
	*detail = (struct bh_detail){0};
}

static void watch_term(void *context, bh_term term, bh_term dominator, uint32_t holder,
		       uint64_t retained_bytes)
{
	(void)dominator;
	(void)retained_bytes;
	struct bh_alias *sought = context;
	if (term == sought->term)
		sought->holder = holder;
}

void bh_locate_term(struct bh_marks *marks, struct bh_style style, bh_term term, char **path,
		    char **label, char **shape)
{
	struct bh_graph graph;
	struct bh_alias sought = {term, BH_TOP_HOLDER};
	bh_graph_init(&graph, marks, style);
	bh_graph_walk(&graph, watch_term, &sought);
	bh_text text = {0};
	bh_put_path(&text, &graph.holders, sought.holder);
	*path = bh_text_take(&text);
	struct bh_labels labels;
	bh_labels_init(&labels, &graph);
	bh_put_label(&text, &labels, sought.holder);
	*label = bh_text_take(&text);
	bh_labels_deinit(&labels);
	bh_put_nested_shape(&text, marks->process, style, term);
	*shape = bh_text_take(&text);
	bh_graph_deinit(&graph);
}
