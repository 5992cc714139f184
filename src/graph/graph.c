#include "graph/graph.h"

#include "graph/message.h"

#include <xxhash.h>

#define LONGEST_UNFOLDED 16 // a site that recurs more often is in a recursion, and folds whole
#define MOST_GROUPS 1000
#define MOST_NAMED_KEYS 1000

static uint32_t add_group_holder(struct bh_graph *graph, const char *name, bh_term module)
{
	uint32_t id = bh_holder_child(&graph->holders, BH_TOP_HOLDER, name);
	struct bh_holder *holder = &graph->holders.all.at[id];
	holder->is_group = holder->is_absolute = holder->is_watched = true;
	holder->module = module;
	return id;
}

static uint32_t add_fold(struct bh_graph *graph, const struct bh_site *site, struct bh_map *names)
{
	BH_AUTO_TEXT bh_text name = {0};
	bh_put_function(&name, graph->process->node, graph->holders.style, site);
	if (site && site->line)
		bh_text_printf(&name, ":%u", site->line);
	uint64_t nth = ++*bh_map_at(names, XXH3_64bits(name.at, name.count));
	if (nth > 1)
		bh_text_printf(&name, "#%d", (int)nth);
	uint32_t holder =
		add_group_holder(graph, bh_text_string(&name), site ? site->module : BH_NONE);
	BH_PUSH(graph->folds, (struct bh_fold){.site = site, .repeat = 0, .holder = holder});
	return (uint32_t)graph->folds.count - 1;
}

static void fold_frames(struct bh_graph *graph)
{
	struct bh_process *process = graph->process;
	struct bh_map runs = {0};
	struct bh_map recursions = {0};
	struct bh_map names = {0};
	BH_EACH(frame, process->frames) {
		if (frame == process->frames.at || frame->site != frame[-1].site)
			++*bh_map_at(&runs, (uintptr_t)frame->site);
	}
	uint32_t fold = 0;
	BH_EACH(frame, process->frames) {
		uintptr_t key = (uintptr_t)frame->site;
		if (frame == process->frames.at || frame->site != frame[-1].site) {
			uint64_t known = bh_map_get(&recursions, key);
			fold = known ? (uint32_t)known - 1 : add_fold(graph, frame->site, &names);
			if (!known && bh_map_get(&runs, key) > LONGEST_UNFOLDED)
				*bh_map_at(&recursions, key) = fold + 1;
		}
		graph->folds.at[fold].repeat++;
		BH_PUSH(graph->frame_folds, fold);
	}
	bh_map_deinit(&runs);
	bh_map_deinit(&recursions);
	bh_map_deinit(&names);
}

static void name_states(struct bh_graph *graph)
{
	struct bh_holders *holders = &graph->holders;
	bh_states states = {0};
	bh_find_states(graph->process, holders->style, &states);
	BH_EACH(state, states) {
		uint32_t parent =
			state->frame == BH_IN_ARGUMENTS
				? graph->arguments
				: graph->folds.at[graph->frame_folds.at[state->frame]].holder;
		uint32_t id = bh_holder_child(holders, parent, state->path);
		holders->all.at[id].is_absolute = true;
		holders->all.at[id].is_watched = false;
		holders->all.at[id].module =
			state->module ? state->module : holders->callback_module;
		BH_PUSH(graph->aliases, (struct bh_alias){state->term, id});
		free(state->path);
	}
	free(states.at);
}

// Returns 1 + the index. Messages are told apart by a hash, and groups by their text.
static uint64_t find_group(struct bh_graph *graph, const struct bh_message *message,
			   struct bh_map *by_text)
{
	BH_AUTO_TEXT bh_text shape = {0};
	bh_message_shape(&shape, graph->process, graph->holders.style, message);
	if (graph->groups.count >= MOST_GROUPS &&
	    !bh_map_get(by_text, XXH3_64bits(shape.at, shape.count))) {
		shape.count = 0;
		bh_text_add(&shape, "others");
	}
	uint64_t *number = bh_map_at(by_text, XXH3_64bits(shape.at, shape.count));
	if (!*number) {
		BH_AUTO_FREE char *step = bh_format("[%s]", bh_text_string(&shape));
		uint32_t holder = bh_holder_child(&graph->holders, graph->mailbox, step);
		BH_PUSH(graph->groups, (struct bh_message_group){.shape = bh_text_take(&shape),
								 .count = 0,
								 .holder = holder,
								 .sample = message});
		*number = graph->groups.count;
	}
	return *number;
}

static void group_messages(struct bh_graph *graph)
{
	struct bh_process *process = graph->process;
	struct bh_map by_hash = {0};
	struct bh_map by_text = {0};
	BH_RESERVE(graph->message_groups, process->messages.count);
	BH_EACH(message, process->messages) {
		uint64_t *number = bh_map_at(
			&by_hash, bh_message_shape(NULL, process, graph->holders.style, message));
		if (!*number)
			*number = find_group(graph, message, &by_text);
		struct bh_message_group *group = &graph->groups.at[*number - 1];
		group->count++;
		group->overhead_bytes += message->overhead_bytes;
		if (message->encoded)
			group->overhead_bytes +=
				process->encoded.at[message->encoded - 1].decoded_bytes;
		if (group->senders.count < BH_MOST_SENDERS ||
		    bh_map_get(&group->senders, message->sender))
			++*bh_map_at(&group->senders, message->sender);
		BH_PUSH(graph->message_groups, (uint32_t)*number - 1);
	}
	bh_map_deinit(&by_hash);
	bh_map_deinit(&by_text);
}

// A hibernating process's arguments are a call, perhaps of proc_lib:wake_up(Module, ...).
static bh_term arguments_module(struct bh_process *process)
{
	const bh_term *call = process->arguments.at;
	if (process->vitals.status != BH_HIBERNATING || process->arguments.count != 3)
		return process->vitals.current ? process->vitals.current->module : BH_NONE;
	struct bh_object inner = bh_open(process, call[2]);
	return bh_atom_is(process->node, call[0], "proc_lib") && inner.kind == BH_CONS
		       ? inner.children[0]
		       : call[0];
}

void bh_graph_init(struct bh_graph *graph, struct bh_marks *marks, struct bh_style style)
{
	struct bh_process *process = marks->process;
	*graph = (struct bh_graph){.process = process, .marks = marks, .wide_count = BH_WIDE_COUNT};
	bh_holders_init(&graph->holders, process, style);
	bh_term callback =
		process->vitals.initial_call ? process->vitals.initial_call->module : BH_NONE;
	graph->holders.callback_module = callback;
	fold_frames(graph);
	graph->arguments = add_group_holder(graph, "arguments", arguments_module(process));
	graph->dictionary = add_group_holder(graph, "dictionary", callback);
	graph->mailbox = add_group_holder(
		graph, process->owner.kind == BH_OF_TIMERS ? "timers" : "mailbox", callback);
	graph->vm = add_group_holder(graph, process->narrowed_to ? "the rest" : "vm", BH_NONE);
	graph->holders.all.at[graph->vm].is_group = false;
	graph->holders.all.at[graph->mailbox].is_watched = false;
	name_states(graph);
	group_messages(graph);
}

void bh_graph_deinit(struct bh_graph *graph)
{
	BH_EACH(group, graph->groups) {
		free(group->shape);
		bh_map_deinit(&group->senders);
	}
	bh_holders_deinit(&graph->holders);
	free(graph->folds.at);
	free(graph->frame_folds.at);
	free(graph->groups.at);
	free(graph->message_groups.at);
	free(graph->aliases.at);
}

static uint32_t numbered_child(struct bh_graph *graph, uint32_t parent, const char *prefix,
			       uint64_t number)
{
	BH_AUTO_FREE char *step = bh_format("%s%d", prefix, (int)number);
	return bh_holder_child(&graph->holders, parent, step);
}

static void walk_stack(struct bh_graph *graph, struct bh_walk *walk)
{
	struct bh_process *process = graph->process;
	struct bh_map slots = {0};
	for (size_t i = process->frames.count; i--;) {
		const struct bh_frame *frame = &process->frames.at[i];
		uint32_t fold = graph->folds.at[graph->frame_folds.at[i]].holder;
		for (uint64_t slot = 0; slot < frame->slot_count; slot++) {
			if (!bh_is_pointer(frame->slots[slot]))
				continue;
			uint64_t *holder = bh_map_at(&slots, slot << 32 | fold);
			if (!*holder)
				*holder = numbered_child(graph, fold, ".y", slot);
			bh_walk_root(walk, frame->slots[slot], (uint32_t)*holder);
		}
	}
	bh_map_deinit(&slots);
}

// An entry is a {Key, Value}. Under an atom, the value is named after the key.
static void walk_dictionary(struct bh_graph *graph, struct bh_walk *walk)
{
	struct bh_process *process = graph->process;
	uint32_t each = bh_holder_child(&graph->holders, graph->dictionary, "[*]");
	size_t alias_count = graph->aliases.count;
	size_t named = 0;
	BH_EACH(entry, process->dictionary) {
		bh_term key = bh_element(process, *entry, 2, 0);
		bh_term value = bh_element(process, *entry, 2, 1);
		if (bh_is_atom(key) && bh_is_pointer(value) && named++ < MOST_NAMED_KEYS) {
			BH_AUTO_TEXT bh_text step = {0};
			BH_PUSH(step, '.');
			bh_put_field(&step, bh_plain_atom(process->node, graph->holders.style, key),
				     graph->holders.style.is_elixir);
			uint32_t holder = bh_holder_child(&graph->holders, graph->dictionary,
							  bh_text_string(&step));
			graph->holders.all.at[holder].is_watched = false;
			BH_PUSH(graph->aliases, (struct bh_alias){value, holder});
		}
		bh_walk_root(walk, *entry, each);
		graph->aliases.count = alias_count;
	}
	graph->holders.all.at[graph->dictionary].retained_bytes +=
		process->dictionary_words * bh_word_bytes(process->node);
}

// A persistent term is a {Key, Value}.
static void walk_rows(struct bh_graph *graph, struct bh_walk *walk)
{
	struct bh_process *part = graph->process;
	if (!part->rows.count)
		return;
	bool is_term = part->owner.kind == BH_OF_PERSISTENT_TERM;
	const char *name = part->owner.kind == BH_OF_MODULE ? "literal" : "row";
	name = part->narrowed_to ? part->narrowed_to : name;
	uint32_t row = add_group_holder(graph, is_term ? "entry" : name, BH_NONE);
	graph->holders.all.at[row].is_group = false;
	graph->holders.all.at[row].is_watched = is_term;
	if (is_term) {
		uint32_t value = bh_holder_child(&graph->holders, row, "value");
		graph->holders.all.at[value].is_absolute = true;
		BH_PUSH(graph->aliases,
			(struct bh_alias){bh_element(part, part->rows.at->term, 2, 1), value});
	}
	BH_EACH(entry, part->rows)
		bh_walk_root(walk, entry->term, row);
}

static void note_rooted(struct bh_holders *holders)
{
	for (size_t id = 1; id < holders->buckets.count; id++)
		holders->shapes.at[holders->buckets.at[id].shape].rooted_count +=
			holders->buckets.at[id].count;
	BH_EACH(shape, holders->shapes)
		shape->rooted_bytes = shape->retained_bytes;
}

void bh_graph_walk(struct bh_graph *graph, bh_term_observer *observer, void *context)
{
	struct bh_process *process = graph->process;
	bh_holders_reset(&graph->holders);
	struct bh_walk *walk =
		bh_walk_create(&(struct bh_walk_plan){.marks = graph->marks,
						      .holders = &graph->holders,
						      .aliases = &graph->aliases,
						      .wide_count = graph->wide_count,
						      .observer = observer,
						      .context = context});
	graph->lacks_room = !walk;
	if (!walk)
		return;
	walk_stack(graph, walk);
	for (size_t i = 0; i < process->arguments.count; i++)
		bh_walk_root(walk, process->arguments.at[i],
			     numbered_child(graph, graph->arguments, ".", i + 1));
	walk_dictionary(graph, walk);
	walk_rows(graph, walk);
	BH_EACH(root, process->vm_roots)
		bh_walk_root(walk, *root, graph->vm);
	note_rooted(&graph->holders);
	for (size_t i = 0; i < process->messages.count; i++)
		bh_walk_later(walk, process->messages.at[i].term,
			      graph->groups.at[graph->message_groups.at[i]].holder);
	bh_walk_finish(walk);
	graph->lacks_room = bh_walk_lacks_room(walk);
	graph->has_ring = bh_walk_destroy(walk) != 0;
	BH_EACH(group, graph->groups)
		graph->holders.all.at[group->holder].retained_bytes += group->overhead_bytes;
	bh_holders_sum(&graph->holders);
}
