#include "analysis/process/collection.h"

#define DICT_WIDTH 9 // of the records of `dict` and of the old `sets`; the buckets come last

// How the entries lie in the terms that hold them.
enum layout {
	ELEMENTS, // of lists
	PAIRS,    // [Key | Value] cells, in the nodes of a hash map
	BUCKETS,  // lists of those, or of plain keys, in tuples of tuples
	NODES,    // {Key, Value, Smaller, Larger}, or without the value
};

struct walk {
	struct bh_process *process;
	struct bh_cursor cursor;
	enum layout layout;
	bool has_values;
	bh_entry_visitor *visit;
	void *context;
	uint64_t count;
	bool is_over;
};

static bool is_list(bh_term term)
{
	return bh_is_cons(term) || term == BH_NIL_TERM;
}

static bh_term map_of_set(struct bh_process *process, const struct bh_object *object)
{
	if (object->kind != BH_FLAT_MAP ||
	    !bh_atom_is(process->node, bh_struct_module(process, object), "Elixir.MapSet"))
		return BH_NONE;
	for (uint64_t i = 1; i < object->child_count; i++) {
		if (bh_is_map(bh_open(process, object->children[i]).kind))
			return object->children[i];
	}
	return BH_NONE;
}

// The width of its nodes, if it is {Size, Node} as gb_trees and gb_sets make it.
static uint64_t node_width(struct bh_process *process, const struct bh_object *object)
{
	struct bh_object node = bh_open(process, object->children[1]);
	if (!bh_is_small(object->children[0]) || node.kind != BH_TUPLE || node.child_count < 3 ||
	    node.child_count > 4)
		return 0;
	for (uint64_t i = node.child_count - 2; i < node.child_count; i++) {
		if (!bh_atom_is(process->node, node.children[i], "nil") &&
		    !bh_element(process, node.children[i], node.child_count, 0))
			return 0;
	}
	return node.child_count;
}

enum bh_form bh_form_of(struct bh_process *process, bh_term term)
{
	struct bh_object object = bh_open(process, term);
	if (object.kind == BH_CONS)
		return BH_LIST_FORM;
	if (bh_is_map(object.kind))
		return map_of_set(process, &object)         ? BH_SET_FORM
		       : bh_struct_module(process, &object) ? BH_NO_FORM
							    : BH_MAP_FORM;
	if (object.kind != BH_TUPLE)
		return BH_NO_FORM;
	if (object.child_count == DICT_WIDTH)
		return bh_atom_is(process->node, object.children[0], "dict")  ? BH_DICT_FORM
		       : bh_atom_is(process->node, object.children[0], "set") ? BH_SET_FORM
									      : BH_NO_FORM;
	if (object.child_count != 2)
		return BH_NO_FORM;
	if (is_list(object.children[0]) && is_list(object.children[1]))
		return BH_QUEUE_FORM;
	uint64_t width = node_width(process, &object);
	return width == 4 ? BH_TREE_FORM : width ? BH_SET_FORM : BH_NO_FORM;
}

static void give(struct walk *walk, bh_term key, bh_term value)
{
	walk->count++;
	walk->is_over = walk->visit && !walk->visit(walk->context, key, value);
}

static void give_pair(struct walk *walk, const struct bh_object *pair)
{
	if (pair->kind == BH_CONS)
		give(walk, pair->children[0], walk->has_values ? pair->children[1] : BH_NONE);
}

static void step(struct walk *walk, const struct bh_object *object)
{
	bool is_element = walk->cursor.top->is_list;
	if (is_element && walk->layout == ELEMENTS) {
		give(walk, BH_NONE, object->term);
	} else if (is_element && !walk->has_values) {
		give(walk, object->term, BH_NONE);
	} else if (is_element || (walk->layout == PAIRS && object->kind == BH_CONS)) {
		give_pair(walk, object);
	} else if (walk->layout == NODES) {
		if (object->kind != BH_TUPLE || object->child_count != 3U + walk->has_values)
			return;
		give(walk, object->children[0], walk->has_values ? object->children[1] : BH_NONE);
		bh_enter_terms(&walk->cursor, BH_TUPLE, object->children + object->child_count - 2,
			       2);
	} else if (object->kind == BH_CONS) {
		bh_enter_value(&walk->cursor, object);
	} else if (object->child_count) {
		bh_enter(&walk->cursor, object);
	}
}

static void begin_map(struct walk *walk, const struct bh_object *map)
{
	const bh_term *keys = map->kind == BH_FLAT_MAP ? bh_map_keys(walk->process, map) : NULL;
	for (uint64_t i = 1; keys && i < map->child_count && !walk->is_over; i++)
		give(walk, keys[i - 1], walk->has_values ? map->children[i] : BH_NONE);
	walk->layout = PAIRS;
	if (map->kind == BH_HASH_MAP)
		bh_enter(&walk->cursor, map);
}

static void begin(struct walk *walk, bh_term collection, enum bh_form form)
{
	struct bh_object object = bh_open(walk->process, collection);
	bh_term inner = map_of_set(walk->process, &object);
	walk->has_values = form != BH_SET_FORM;
	if (bh_is_map(object.kind)) {
		object = inner ? bh_open(walk->process, inner) : object;
		begin_map(walk, &object);
	} else if (form == BH_LIST_FORM) {
		bh_enter_value(&walk->cursor, &object);
	} else if (form == BH_QUEUE_FORM) {
		bh_enter(&walk->cursor, &object);
	} else {
		walk->layout = object.child_count == DICT_WIDTH ? BUCKETS : NODES;
		bh_enter_terms(&walk->cursor, BH_TUPLE, object.children + object.child_count - 1,
			       1);
	}
}

uint64_t bh_each_entry(struct bh_process *process, bh_term collection, bh_entry_visitor *visit,
		       void *context)
{
	struct walk walk = {.process = process,
			    .cursor = BH_CURSOR(process, struct bh_level),
			    .visit = visit,
			    .context = context};
	enum bh_form form = bh_form_of(process, collection);
	if (form)
		begin(&walk, collection, form);
	// Each step takes a word of the heap, unless that is damaged or the collection is a
	// literal.
	uint64_t steps = process->area_words + BH_MIB;
	for (bh_term term; steps-- && !walk.is_over && bh_next_term(&walk.cursor, &term);) {
		struct bh_object object = walk.cursor.top->is_list && walk.layout == ELEMENTS
						  ? (struct bh_object){.term = term}
						  : bh_open(process, term);
		step(&walk, &object);
	}
	bh_cursor_deinit(&walk.cursor);
	return walk.count;
}

uint64_t bh_entry_count(struct bh_process *process, bh_term collection)
{
	struct bh_object object = bh_open(process, collection);
	return bh_form_of(process, collection) == BH_MAP_FORM
		       ? object.words[1]
		       : bh_each_entry(process, collection, NULL, NULL);
}
