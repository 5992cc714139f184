#include "analysis/process/clues.h"

#include "analysis/libraries/libraries.h"
#include "analysis/process/collection.h"

#define MAIN_SHARE 3     // of the data, which the path that is followed must keep
#define MANY_ENTRIES 100 // fewer are the fields of something
#define MANY_TERMS 16    // fewer are wrappers around the data
#define TEXT_START 24    // characters, by which a list is taken for text
#define NEAR_TERMS 256

struct sampling {
	struct bh_entries *entries;
	struct bh_graph *graph;
	uint64_t number;
};

static bh_term sample_of(const struct bh_graph *graph, uint32_t id)
{
	return graph->holders.buckets.at[graph->holders.all.at[id].main_bucket].sample;
}

// From the top, each holder's heaviest child, for as long as that has much of the data.
static void find_spine(const struct bh_graph *graph, bh_ids *spine)
{
	const struct bh_holder *all = graph->holders.all.at;
	BH_AUTO_FREE uint32_t *heaviest = bh_alloc(graph->holders.all.count, sizeof(*heaviest));
	for (uint32_t id = 1; id < graph->holders.all.count; id++) {
		uint32_t *best = &heaviest[all[id].parent];
		if (id != graph->mailbox &&
		    all[id].retained_bytes > (*best ? all[*best].retained_bytes : 0))
			*best = id;
	}
	uint64_t least = (all->retained_bytes - all[graph->mailbox].retained_bytes) / MAIN_SHARE;
	for (uint32_t id = heaviest[BH_TOP_HOLDER]; id && all[id].retained_bytes >= least;
	     id = heaviest[id])
		BH_PUSH(*spine, id);
}

static bool take_sample(void *context, bh_term key, bh_term value)
{
	struct sampling *sampling = context;
	struct bh_graph *graph = sampling->graph;
	if (bh_is_sampled(sampling->number++, sampling->entries->count))
		bh_entries_add(sampling->entries, graph->process, graph->holders.style, key, value,
			       0);
	return true;
}

static bool is_text(struct bh_process *process, bh_term list)
{
	struct bh_object cell = bh_open(process, list);
	size_t rises = 0;
	size_t length = 0;
	for (int64_t last = 0; cell.kind == BH_CONS && length < TEXT_START; length++) {
		int64_t letter =
			bh_is_small(cell.children[0]) ? bh_small_value(cell.children[0]) : 0;
		if (letter > UINT8_MAX || (letter < ' ' && (letter < '\t' || letter > '\r')))
			return false;
		rises += letter == last + 1;
		last = letter;
		cell = bh_open(process, cell.children[1]);
	}
	return length && rises * 4 < 3 * length;
}

static bool study_holder(struct bh_clues *clues, struct bh_labels *labels, uint32_t id)
{
	struct bh_graph *graph = labels->graph;
	struct bh_process *process = graph->process;
	struct sampling sampling = {.entries = &clues->entries, .graph = graph};
	bh_term term = sample_of(graph, id);
	bool is_dictionary = id == graph->dictionary;
	uint64_t count = is_dictionary            ? process->dictionary.count
			 : is_text(process, term) ? 0
						  : bh_entry_count(process, term);
	if (count < MANY_ENTRIES)
		return false;
	clues->entries.form = is_dictionary ? BH_DICTIONARY_FORM : bh_form_of(process, term);
	clues->entries.count = count;
	for (size_t i = 0; is_dictionary && i < count; i++)
		take_sample(&sampling, bh_element(process, process->dictionary.at[i], 2, 0),
			    bh_element(process, process->dictionary.at[i], 2, 1));
	if (!is_dictionary)
		bh_each_entry(process, term, take_sample, &sampling);
	bh_text path = {0};
	bh_put_label(&path, labels, id);
	clues->entries_path = bh_text_take(&path);
	clues->entries_bytes = graph->holders.all.at[id].retained_bytes;
	return true;
}

// What two collections share, as when one indexes the other, goes by the first of them.
static void find_collection(struct bh_clues *clues, struct bh_labels *labels, const bh_ids *spine)
{
	const struct bh_holder *all = labels->graph->holders.all.at;
	bh_ids way = {0};
	BH_EACH(id, *spine) {
		way.count = 0;
		BH_PUSH(way, *id);
		for (uint32_t at = all[*id].sharer_count ? all[*id].sharers[0] : all[*id].parent;
		     at > all[*id].parent; at = all[at].parent)
			BH_PUSH(way, at);
		while (way.count && !clues->entries.form) {
			if (study_holder(clues, labels, way.at[--way.count]))
				clues->entries_bytes =
					bh_max(clues->entries_bytes, all[*id].retained_bytes);
		}
	}
	free(way.at);
}

static void note_closure(struct bh_clues *clues, struct bh_labels *labels, struct bh_site closure,
			 uint32_t captured)
{
	struct bh_graph *graph = labels->graph;
	bh_text shape = {0};
	bool ends_there = false;
	const char *variable = bh_holder_variable(labels, captured, &ends_there).variable;
	bh_put_holder_shape(&shape, &graph->holders, captured);
	clues->captured_variable = ends_there ? variable : NULL;
	clues->closure = closure;
	clues->captured_shape = shape.count ? bh_text_take(&shape) : bh_format("data");
	clues->captured_bytes = graph->holders.all.at[captured].retained_bytes;
}

// Whether the holder is a variable of one of the user's closures, or is shared with one.
static bool find_capturer(struct bh_graph *graph, uint32_t id, struct bh_site *closure)
{
	struct bh_process *process = graph->process;
	const struct bh_holder *holder = &graph->holders.all.at[id];
	for (size_t i = 0; i < bh_max(holder->sharer_count, 1); i++) {
		const struct bh_holder *way =
			holder->sharer_count ? &graph->holders.all.at[holder->sharers[i]] : holder;
		struct bh_object object =
			bh_open(process, graph->holders.buckets.at[way->made_by].sample);
		struct bh_fun fun;
		if (!bh_open_fun(process, &object, &fun) ||
		    bh_library_of(process->node, fun.module))
			continue;
		*closure = (struct bh_site){.module = fun.module,
					    .function = fun.name,
					    .arity = fun.arity + (unsigned)fun.env_count};
		return true;
	}
	return false;
}

// A process that was spawned with a closure has the captured variables in its first frame, and the
// closure itself is gone. If it has done too little to have built the data, it was given that.
static bool was_given(const struct bh_graph *graph, const struct bh_site *site)
{
	struct bh_process *process = graph->process;
	const char *name = site ? bh_atom_text(process->node, site->function).at : NULL;
	return name && strstr(name, "-fun-") && site->arity && bh_is_own(process->node, site) &&
	       process->vitals.reductions < graph->marks->roots.words / 8;
}

static void find_closure(struct bh_clues *clues, struct bh_labels *labels, const bh_ids *spine)
{
	struct bh_graph *graph = labels->graph;
	struct bh_site closure;
	BH_EACH(id, *spine) {
		if (find_capturer(graph, *id, &closure)) {
			note_closure(clues, labels, closure, *id);
			return;
		}
	}
	BH_EACH(fold, graph->folds) {
		if (spine->count > 1 && fold->holder == spine->at[0] &&
		    was_given(graph, fold->site)) {
			note_closure(clues, labels, *fold->site, spine->at[1]);
			return;
		}
	}
}

static void find_root(struct bh_clues *clues, const struct bh_graph *graph, const bh_ids *spine)
{
	const struct bh_holder *all = graph->holders.all.at;
	uint32_t root = spine->count ? BH_LAST(*spine) : BH_TOP_HOLDER;
	while (!all[root].is_absolute)
		root = all[root].sharer_count ? all[root].sharers[0] : all[root].parent;
	clues->is_kept = root == graph->dictionary || bh_starts_with(all[root].step, "state");
	clues->is_at_hand =
		root == graph->arguments || (graph->folds.count && root == graph->folds.at->holder);
}

static void study_stack(struct bh_clues *clues, const struct bh_graph *graph)
{
	struct bh_node *node = graph->process->node;
	BH_EACH(fold, graph->folds) {
		if (bh_is_formatter(node, fold->site))
			clues->formatter = fold->site;
		if (fold->repeat <= clues->repeat)
			continue;
		clues->repeated = fold->site;
		clues->repeat = fold->repeat;
		clues->repeated_bytes = graph->holders.all.at[fold->holder].retained_bytes;
	}
}

static void count_text(struct bh_clues *clues, const struct bh_graph *graph)
{
	const struct bh_holder *all = graph->holders.all.at;
	uint64_t least = all->retained_bytes / BH_KIB;
	BH_EACH(bucket, graph->holders.buckets) {
		uint32_t root = bucket->holder;
		if (bucket->shallow_bytes <= least || !is_text(graph->process, bucket->sample))
			continue;
		while (all[root].parent)
			root = all[root].parent;
		clues->text_bytes += root == graph->mailbox ? 0 : bucket->shallow_bytes;
	}
}

// Structs and records say more than lists and maps, so those are named only if there are none.
static void list_shapes(struct bh_clues *clues, const struct bh_graph *graph)
{
	BH_VEC(struct bh_main_shape) shapes = {0};
	BH_EACH(shape, graph->holders.shapes)
		BH_PUSH(shapes, (struct bh_main_shape){.name = shape->name,
						       .count = shape->rooted_count,
						       .retained_bytes = shape->rooted_bytes});
	BH_SORT_DOWN(shapes, retained_bytes);
	size_t count = 0;
	for (int wants_names = 1; wants_names >= 0 && !count; wants_names--) {
		BH_EACH(shape, shapes) {
			if ((strpbrk(shape->name, "{/") || !wants_names) &&
			    count < BH_MAIN_SHAPES && shape->count >= MANY_TERMS &&
			    shape->retained_bytes * 10 >= shapes.at->retained_bytes) {
				clues->shapes[count] = *shape;
				clues->shapes[count++].name = bh_format("%s", shape->name);
			}
		}
	}
	free(shapes.at);
}

void bh_find_clues(struct bh_clues *clues, struct bh_labels *labels)
{
	struct bh_graph *graph = labels->graph;
	bh_ids spine = {0};
	if (graph->process->owner.kind != BH_OF_PROCESS)
		return;
	find_spine(graph, &spine);
	find_collection(clues, labels, &spine);
	find_closure(clues, labels, &spine);
	find_root(clues, graph, &spine);
	study_stack(clues, graph);
	count_text(clues, graph);
	list_shapes(clues, graph);
	free(spine.at);
}

void bh_clues_deinit(struct bh_clues *clues)
{
	bh_entries_deinit(&clues->entries);
	free(clues->entries_path);
	free(clues->captured_shape);
	for (size_t i = 0; i < BH_MAIN_SHAPES; i++)
		free(clues->shapes[i].name);
}

static void add_near(void *context, bh_term term)
{
	bh_words *terms = context;
	if (terms->count < NEAR_TERMS)
		BH_PUSH(*terms, term);
}

void bh_list_near_pids(struct bh_process *process, bh_words *pids)
{
	bh_words terms = {0};
	BH_EACH(frame, process->frames) {
		for (uint64_t i = 0; i < frame->slot_count; i++)
			add_near(&terms, frame->slots[i]);
	}
	BH_EACH(argument, process->arguments)
		add_near(&terms, *argument);
	for (size_t at = 0; at < terms.count; at++) {
		struct bh_object object = bh_open(process, terms.at[at]);
		if (bh_is_local_pid(object.term))
			BH_PUSH(*pids, object.term);
		for (uint64_t i = 0;
		     object.kind != BH_FUN && i < bh_min(object.child_count, NEAR_TERMS); i++)
			add_near(&terms, object.children[i]);
	}
	free(terms.at);
}
