#include "term/cursor.h"

#define DEEPEST_MAP 32 // hash bits run out well before this

void bh_cursor_deinit(struct bh_cursor *cursor)
{
	while (cursor->depth)
		bh_leave(cursor);
	free(cursor->levels);
}

void bh_cursor_grow(struct bh_cursor *cursor)
{
	cursor->capacity = bh_next_capacity(cursor->capacity, cursor->stride);
	cursor->levels = bh_resize(cursor->levels, cursor->capacity, cursor->stride);
}

void *bh_enter_value(struct bh_cursor *cursor, const struct bh_object *object)
{
	struct bh_fun fun;
	bh_words pairs = {0};
	if (object->kind == BH_TUPLE || object->kind == BH_CONS) {
		bh_enter(cursor, object);
		cursor->top->is_list = object->kind == BH_CONS;
	} else if (bh_open_fun(cursor->process, object, &fun) && !fun.is_external) {
		bh_enter_terms(cursor, object->kind, fun.env, fun.env_count);
	} else if (bh_is_map(object->kind) && bh_map_pairs(cursor->process, object, &pairs)) {
		bh_enter_terms(cursor, object->kind, pairs.at, pairs.count);
		cursor->top->owned = pairs.at;
	} else {
		free(pairs.at);
		return NULL;
	}
	return cursor->top;
}

bool bh_next_element(struct bh_cursor *cursor, bh_term *term)
{
	struct bh_level *top = cursor->top;
	struct bh_object rest = bh_open(cursor->process, *top->next);
	top->is_at_tail = rest.kind != BH_CONS && rest.kind != BH_NIL;
	top->left = rest.kind == BH_CONS;
	top->next = top->left ? rest.children + 1 : NULL;
	*term = top->left ? rest.children[0] : rest.term;
	return rest.kind != BH_NIL;
}

static bool hash_map_pairs(struct bh_process *process, const struct bh_object *map, bh_words *pairs)
{
	uint64_t size = map->words[1];
	uint64_t found = 0;
	// Each pair takes two words somewhere, which bounds a map whose nodes form a ring.
	bool is_sound =
		size <= process->area_words + process->node->literals.size || process->uncopied;
	struct bh_cursor cursor = BH_CURSOR(process, struct bh_level);
	bh_enter(&cursor, map);
	for (bh_term term; is_sound && bh_next_term(&cursor, &term);) {
		struct bh_object child = bh_open(process, term);
		if (child.kind == BH_CONS && found++ < size) {
			BH_PUSH(*pairs, child.children[0]);
			BH_PUSH(*pairs, child.children[1]);
		} else if ((child.kind == BH_MAP_NODE || child.kind == BH_TUPLE) &&
			   child.child_count && cursor.depth < DEEPEST_MAP) {
			bh_enter(&cursor, &child);
		} else {
			is_sound = false;
		}
	}
	bh_cursor_deinit(&cursor);
	return is_sound && found == size;
}

bool bh_map_pairs(struct bh_process *process, const struct bh_object *map, bh_words *pairs)
{
	if (map->kind == BH_HASH_MAP)
		return hash_map_pairs(process, map, pairs);
	const bh_term *keys = bh_map_keys(process, map);
	for (uint64_t i = 1; keys && i < map->child_count; i++) {
		BH_PUSH(*pairs, keys[i - 1]);
		BH_PUSH(*pairs, map->children[i]);
	}
	return keys;
}

bh_term bh_struct_module(struct bh_process *process, const struct bh_object *map)
{
	bh_words pairs = {0};
	const bh_term *keys = map->kind == BH_FLAT_MAP ? bh_map_keys(process, map) : NULL;
	if (map->kind == BH_HASH_MAP && map->words[1] <= BH_LARGEST_STRUCT)
		bh_map_pairs(process, map, &pairs);
	bh_term module = BH_NONE;
	for (size_t i = 0; i < (keys ? map->child_count - 1 : pairs.count / 2) && !module; i++) {
		bh_term value = keys ? map->children[i + 1] : pairs.at[2 * i + 1];
		if (bh_is_atom(value) &&
		    bh_atom_is(process->node, keys ? keys[i] : pairs.at[2 * i], "__struct__"))
			module = value;
	}
	free(pairs.at);
	return module;
}
