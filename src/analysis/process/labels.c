#include "analysis/process/labels.h"

#include "analysis/libraries/libraries.h"
#include "analysis/process/collection.h"

// A container that is made of plain terms, and the paths in it that lead to its entries.
struct container {
	const char *name;
	const char *keys, *values[2];
};

struct bh_label_facts {
	uint32_t first_bucket;
	uint32_t frame; // 1 + the index of the first, if the holder is a fold
	bool is_named, is_examined;
	struct bh_slot_name name;
	const struct container *container; // or NULL
};

void bh_labels_init(struct bh_labels *labels, struct bh_graph *graph)
{
	const struct bh_holders *holders = &graph->holders;
	*labels = (struct bh_labels){
		.graph = graph,
		.facts = bh_alloc(holders->all.count, sizeof(*labels->facts)),
		.next_buckets = bh_alloc(holders->buckets.count, sizeof(*labels->next_buckets))};
	for (uint32_t id = 1; id < holders->buckets.count; id++) {
		uint32_t *first = &labels->facts[holders->buckets.at[id].holder].first_bucket;
		labels->next_buckets[id] = *first;
		*first = id;
	}
	// Folds are numbered in the order of their first frames.
	for (uint32_t i = 0, fold = 0; fold < graph->folds.count; i++) {
		if (graph->frame_folds.at[i] == fold)
			labels->facts[graph->folds.at[fold++].holder].frame = i + 1;
	}
}

void bh_labels_deinit(struct bh_labels *labels)
{
	free(labels->facts);
	free(labels->next_buckets);
}

static const struct bh_holder *holder_of(const struct bh_labels *labels, uint32_t id)
{
	return &labels->graph->holders.all.at[id];
}

static const struct bh_frame *frame_of(const struct bh_labels *labels, uint32_t id)
{
	uint32_t number = labels->facts[id].frame;
	return number ? &labels->graph->process->frames.at[number - 1] : NULL;
}

// Variables.

static bool is_numbered(const char *step, const char *prefix, uint64_t *number)
{
	char *end = NULL;
	if (!bh_starts_with(step, prefix) || !step[strlen(prefix)])
		return false;
	*number = strtoull(step + strlen(prefix), &end, 10);
	return !*end;
}

// The innermost frame of a process that runs may stand at any instruction.
static struct bh_slot_name name_frame_slot(struct bh_labels *labels, const struct bh_frame *frame,
					   uint64_t index)
{
	const struct bh_process *process = labels->graph->process;
	struct bh_code_names *names = process->node->code_names;
	bool is_innermost = frame == process->frames.at;
	enum bh_status status = process->vitals.status;
	if (!frame->site || (is_innermost && (status == BH_RUNNING || status >= BH_COLLECTING)))
		return (struct bh_slot_name){0};
	return names->name_slot(
		names, &(struct bh_slot){.kind = is_innermost ? BH_RECEIVER_SLOT : BH_CALLER_SLOT,
					 .site = *frame->site,
					 .index = index,
					 .count = frame->slot_count});
}

static const char *if_same(const char *one, const char *other)
{
	return one && other && !strcmp(one, other) ? one : NULL;
}

// Different closures may lie at one path, and then they have to agree. False if none lies there.
static bool name_capture(struct bh_labels *labels, uint32_t id, uint64_t index,
			 struct bh_slot_name *name)
{
	struct bh_process *process = labels->graph->process;
	const struct bh_holders *holders = &labels->graph->holders;
	struct bh_code_names *names = process->node->code_names;
	size_t count = 0;
	for (uint32_t at = labels->facts[holder_of(labels, id)->parent].first_bucket; at;
	     at = labels->next_buckets[at]) {
		const struct bh_bucket *bucket = &holders->buckets.at[at];
		bool leads_here = false;
		for (uint32_t i = 0; i < bucket->slot_count; i++)
			leads_here |= holders->slots.at[bucket->first_slot + i] == id;
		if (!leads_here)
			continue;
		struct bh_object object = bh_open(process, bucket->sample);
		struct bh_fun fun;
		struct bh_slot_name own = {0};
		if (bh_open_fun(process, &object, &fun))
			own = names->name_slot(names,
					       &(struct bh_slot){.kind = BH_CAPTURE_SLOT,
								 .site = bh_site_of_fun(&fun),
								 .index = index,
								 .count = fun.env_count});
		*name = count++ ? (struct bh_slot_name){if_same(name->variable, own.variable),
							if_same(name->origin, own.origin)}
				: own;
	}
	return count;
}

// NULL if the holder's own step is neither a slot nor a capture.
static const struct bh_slot_name *name_of(struct bh_labels *labels, uint32_t id)
{
	const struct bh_holder *holder = holder_of(labels, id);
	const struct bh_frame *frame = frame_of(labels, holder->parent);
	struct bh_label_facts *facts = &labels->facts[id];
	uint64_t number = 0;
	if (!labels->graph->process->node->code_names ||
	    !is_numbered(holder->step, frame ? ".y" : ".env", &number))
		return NULL;
	if (!facts->is_named && frame)
		facts->name = name_frame_slot(labels, frame, number);
	else if (!facts->is_named)
		name_capture(labels, id, number - 1, &facts->name);
	facts->is_named = true;
	return &facts->name;
}

// Ways from a root to a holder.

static uint32_t root_of(const struct bh_labels *labels, uint32_t id)
{
	for (const struct bh_holder *at = holder_of(labels, id); !at->is_absolute;
	     at = holder_of(labels, id))
		id = at->sharer_count ? at->sharers[0] : at->parent;
	return id;
}

// The state comes first among sharers, and after that a frame of the user's own says most.
static uint32_t best_sharer(const struct bh_labels *labels, const struct bh_holder *shared)
{
	for (size_t i = 0; i < shared->sharer_count; i++) {
		uint32_t root = root_of(labels, shared->sharers[i]);
		const struct bh_frame *frame = frame_of(labels, root);
		if (frame ? bh_is_own(labels->graph->process->node, frame->site)
			  : bh_starts_with(holder_of(labels, root)->step, "state"))
			return shared->sharers[i];
	}
	return shared->sharers[0];
}

// From the holder up to its root.
static void find_way(const struct bh_labels *labels, uint32_t id, bh_ids *way)
{
	for (const struct bh_holder *holder = NULL; !holder || !holder->is_absolute;) {
		holder = holder_of(labels, id);
		if (!holder->sharer_count)
			BH_PUSH(*way, id);
		id = holder->sharer_count ? best_sharer(labels, holder) : holder->parent;
	}
}

struct bh_slot_name bh_holder_variable(struct bh_labels *labels, uint32_t holder, bool *is_own)
{
	bh_ids way = {0};
	const struct bh_slot_name *name = NULL;
	find_way(labels, holder, &way);
	for (size_t i = 0; i < way.count && !name; i++) {
		name = name_of(labels, way.at[i]);
		*is_own = name && !i;
	}
	free(way.at);
	return name ? *name : (struct bh_slot_name){0};
}

// Containers.

static const struct container *find_container(struct bh_process *process, bh_term term)
{
	static const struct container queue = {.name = "queue", .values = {".1[*]", ".2[*]"}};
	static const struct container dict = {.name = "dict"};
	static const struct container set = {.name = "sets"};
	static const struct container tree = {
		.name = "gb_trees", .keys = ".2.1", .values = {".2.2"}};
	static const struct container tree_set = {.name = "gb_sets", .values = {".2.1"}};
	static const struct container map_set = {.values = {".map[keys]"}};
	struct bh_object object = bh_open(process, term);
	switch (bh_form_of(process, term)) {
	case BH_QUEUE_FORM:
		return &queue;
	case BH_DICT_FORM:
		return &dict;
	case BH_TREE_FORM:
		return &tree;
	case BH_SET_FORM:
		return object.kind != BH_TUPLE   ? &map_set
		       : object.child_count == 2 ? &tree_set
						 : &set;
	default:
		return NULL;
	}
}

// Any pair of lists has the form of a queue, such as a header's name and value. A queue is taken
// to be alone at its path, and long, with entries that are more than characters.
static bool is_likely_queue(const struct bh_labels *labels, uint32_t id, bh_term term)
{
	struct bh_process *process = labels->graph->process;
	struct bh_object pair = bh_open(process, term);
	struct bh_object rear = bh_open(process, pair.children[0]);
	struct bh_object front = bh_open(process, pair.children[1]);
	if (holder_of(labels, id)->count != 1 || rear.kind != BH_CONS || front.kind != BH_CONS ||
	    !bh_is_pointer(rear.children[0]))
		return false;
	BH_AUTO_TEXT bh_text newest = {0};
	BH_AUTO_TEXT bh_text oldest = {0};
	struct bh_object one = bh_open(process, rear.children[0]);
	struct bh_object other = bh_open(process, front.children[0]);
	bh_put_shape(&newest, process, labels->graph->holders.style, &one);
	bh_put_shape(&oldest, process, labels->graph->holders.style, &other);
	return !strcmp(bh_text_string(&newest), bh_text_string(&oldest));
}

// If all the terms at the path are such containers, as far as their layouts tell. The parts of a
// table might not agree on that, and their rows are added up.
static const struct container *container_of(struct bh_labels *labels, uint32_t id)
{
	const struct bh_holder *holder = holder_of(labels, id);
	const struct bh_bucket *bucket = &labels->graph->holders.buckets.at[holder->main_bucket];
	struct bh_label_facts *facts = &labels->facts[id];
	if (!facts->is_examined && labels->graph->process->owner.kind == BH_OF_PROCESS &&
	    holder->main_bucket && bucket->count == holder->count) {
		facts->container = find_container(labels->graph->process, bucket->sample);
		if (facts->container && facts->container->values[1] &&
		    !is_likely_queue(labels, id, bucket->sample))
			facts->container = NULL;
	}
	facts->is_examined = true;
	return facts->container;
}

static const char *entry_step(const struct container *container, const char *steps)
{
	if (if_same(container->keys, steps))
		return "[keys]";
	return if_same(container->values[0], steps) || if_same(container->values[1], steps) ? "[*]"
											    : NULL;
}

// Labels.

static void put_frame(bh_text *out, const struct bh_labels *labels, uint32_t id)
{
	const struct bh_graph *graph = labels->graph;
	const struct bh_site *site = frame_of(labels, id)->site;
	const char *step = holder_of(labels, id)->step;
	BH_AUTO_TEXT bh_text plain = {0};
	bh_put_function(&plain, graph->process->node, graph->holders.style, site);
	bh_put_source_function(out, graph->process->node, graph->holders.style, site);
	bh_text_add(out,
		    step + bh_min(plain.count, strlen(step))); // the line, and which of several
}

static void put_step(bh_text *out, struct bh_labels *labels, uint32_t id)
{
	const struct bh_holder *holder = holder_of(labels, id);
	const struct bh_slot_name *name = name_of(labels, id);
	const bh_strings *fields = labels->row_fields;
	uint64_t position = 0;
	if (frame_of(labels, id)) {
		put_frame(out, labels, id);
	} else if (name && name->variable) {
		bh_text_printf(out, ".%s", name->variable);
	} else if (fields && !strcmp(holder_of(labels, holder->parent)->step, "row") &&
		   is_numbered(holder->step, ".", &position) && position - 2 < fields->count) {
		BH_PUSH(*out, '.');
		bh_put_field(out, bh_bytes_of(fields->at[position - 2]),
			     labels->graph->holders.style.is_elixir);
	} else {
		bh_text_add(out, holder->step);
	}
}

// Gives the container that the path ends in the middle of, or BH_TOP_HOLDER. `out` may be NULL.
static uint32_t put_way(bh_text *out, struct bh_labels *labels, uint32_t id)
{
	bh_ids way = {0};
	BH_AUTO_TEXT bh_text inside = {0};
	uint32_t open = BH_TOP_HOLDER;
	size_t open_at = 0;
	find_way(labels, id, &way);
	while (way.count) {
		uint32_t at = way.at[--way.count];
		if (out)
			put_step(out, labels, at);
		bh_text_add(&inside, holder_of(labels, at)->step);
		const char *entry =
			open ? entry_step(labels->facts[open].container, bh_text_string(&inside))
			     : NULL;
		if (entry && out) {
			out->count = open_at;
			bh_text_add(out, entry);
		}
		open = entry ? BH_TOP_HOLDER : open;
		if (!open && way.count && container_of(labels, at)) {
			open = at;
			open_at = out ? out->count : 0;
			inside.count = 0;
		}
	}
	free(way.at);
	return open;
}

void bh_put_label(bh_text *out, struct bh_labels *labels, uint32_t id)
{
	const struct bh_holder *holder = holder_of(labels, id);
	if (id == BH_TOP_HOLDER) {
		bh_put_path(out, &labels->graph->holders, id);
		return;
	}
	uint32_t best = holder->sharer_count ? best_sharer(labels, holder) : id;
	bh_text_add(out, holder->sharer_count ? "shared by " : "");
	put_way(out, labels, best);
	for (size_t i = 0, done = 1; i < holder->sharer_count; i++) {
		if (holder->sharers[i] == best)
			continue;
		bool is_last = ++done == holder->sharer_count && !holder->has_more_sharers;
		bh_text_add(out, is_last ? " and " : ", ");
		put_way(out, labels, holder->sharers[i]);
	}
	bh_text_add(out, holder->has_more_sharers ? " and others" : "");
}

bool bh_is_scaffolding(struct bh_labels *labels, uint32_t holder)
{
	if (holder_of(labels, holder)->sharer_count)
		return false;
	uint32_t open = put_way(NULL, labels, holder);
	return open && holder_of(labels, holder_of(labels, open)->parent)->is_focused;
}

static void put_closure(bh_text *out, const struct bh_labels *labels,
			const struct bh_object *object)
{
	struct bh_process *process = labels->graph->process;
	struct bh_fun fun;
	if (!bh_open_fun(process, object, &fun) ||
	    !bh_bytes_begin(bh_atom_text(process->node, fun.name), "-"))
		return;
	struct bh_site site = bh_site_of_fun(&fun);
	bh_put_source_function(out, process->node, labels->graph->holders.style, &site);
}

void bh_put_bucket_label(bh_text *out, struct bh_labels *labels, const struct bh_bucket *bucket)
{
	struct bh_process *process = labels->graph->process;
	const struct bh_holders *holders = &labels->graph->holders;
	struct bh_record_names *names = process->node->record_names;
	struct bh_object object = bh_open(process, bucket->sample);
	const bh_term modules[] = {holder_of(labels, bucket->holder)->module,
				   holders->callback_module};
	if (object.kind == BH_FUN)
		put_closure(out, labels, &object);
	if (object.kind != BH_TUPLE || !bh_tuple_tag(&object))
		return;
	bh_strings fields = {0};
	bool is_row = labels->row_fields && labels->row_fields->count == object.child_count - 1 &&
		      !strcmp(holder_of(labels, bucket->holder)->step, "row");
	for (size_t i = 0; names && i < BH_COUNT(modules) && !fields.count; i++) {
		if (modules[i])
			names->find(names, modules[i],
				    bh_atom_text(process->node, object.children[0]),
				    object.child_count - 1, &fields);
	}
	if (fields.count || is_row) {
		struct bh_style style = holders->style;
		style.is_elixir = false;
		BH_PUSH(*out, '#');
		bh_put_atom(out, process->node, style, object.children[0]);
		bh_text_add(out, "{}");
	}
	bh_strings_deinit(&fields);
}

void bh_put_shape_label(bh_text *out, struct bh_labels *labels, uint32_t id)
{
	const struct bh_holders *holders = &labels->graph->holders;
	const struct container *container = container_of(labels, id);
	const struct bh_bucket *bucket = &holders->buckets.at[holder_of(labels, id)->main_bucket];
	if (container || !holder_of(labels, id)->main_bucket) {
		bh_text_add(out, container && container->name ? container->name : "");
		return;
	}
	uint32_t each = bh_is_cons(bucket->sample)
				? holders->slots.at[bucket->first_slot + BH_SLOT_EACH]
				: 0;
	if (each && each != id)
		bucket = &holders->buckets.at[holder_of(labels, each)->main_bucket];
	BH_AUTO_TEXT bh_text record = {0};
	if (bucket->count * 2 > holder_of(labels, bucket->holder)->count)
		bh_put_bucket_label(&record, labels, bucket);
	if (record.count)
		bh_text_printf(out, each && each != id ? "[%s]" : "%s", bh_text_string(&record));
}

// The frame may be written either way, or be left out before a variable.
static bool has_label(struct bh_labels *labels, uint32_t id, const char *text)
{
	BH_AUTO_TEXT bh_text label = {0};
	BH_AUTO_TEXT bh_text frame = {0};
	bh_put_label(&label, labels, id);
	if (!strcmp(bh_text_string(&label), text))
		return true;
	bh_ids way = {0};
	find_way(labels, id, &way);
	uint32_t root = way.count ? BH_LAST(way) : id;
	free(way.at);
	if (!frame_of(labels, root) || root == id)
		return false;
	label.count = 0;
	put_way(&label, labels, id);
	put_frame(&frame, labels, root);
	const char *rest = bh_text_string(&label) + frame.count;
	const char *plain = holder_of(labels, root)->step;
	return (*rest == '.' && !strcmp(rest + 1, text)) ||
	       (bh_starts_with(text, plain) && !strcmp(text + strlen(plain), rest));
}

uint32_t bh_find_label(struct bh_labels *labels, const char *text)
{
	uint32_t best = BH_TOP_HOLDER;
	for (uint32_t id = 1; id < labels->graph->holders.all.count; id++) {
		if ((!best || holder_of(labels, id)->retained_bytes >
				      holder_of(labels, best)->retained_bytes) &&
		    has_label(labels, id, text))
			best = id;
	}
	return best;
}
