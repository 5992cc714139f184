// Walks terms depth first, without recursion. The caller chooses which terms to enter, and so
// bounds the walk: a damaged heap may have rings, and a shared term is met once for each referrer.
#pragma once

#include "term/object.h"

// A term that has been entered. A caller that keeps more for each begins its own structure with
// this.
struct bh_level {
	const bh_term *next;
	uint64_t left;
	uint64_t taken; // children, so far
	bh_term *owned; // freed when the level is left
	enum bh_kind kind;
	bool is_list;    // its children are the elements, and then the tail unless that is []
	bool is_at_tail; // the child that was taken last is that tail
};

struct bh_cursor {
	struct bh_process *process;
	size_t stride; // of a level
	char *levels;
	size_t depth, capacity;
	struct bh_level *top;
};

#define BH_CURSOR(of, type) ((struct bh_cursor){.process = (of), .stride = sizeof(type)})
void bh_cursor_deinit(struct bh_cursor *cursor);

void bh_cursor_grow(struct bh_cursor *cursor);

// These return the new level, whose other members are the caller's to set. It lasts until the next
// one is entered. This one is for any terms, such as roots.
static inline void *bh_enter_terms(struct bh_cursor *cursor, enum bh_kind kind,
				   const bh_term *terms, uint64_t count)
{
	if (cursor->depth == cursor->capacity)
		bh_cursor_grow(cursor);
	cursor->top = (void *)(cursor->levels + cursor->depth++ * cursor->stride);
	*cursor->top = (struct bh_level){.next = terms, .left = count, .kind = kind};
	return cursor->top;
}

// The children as they lie on the heap.
static inline void *bh_enter(struct bh_cursor *cursor, const struct bh_object *object)
{
	return bh_enter_terms(cursor, object->kind, object->children, object->child_count);
}

// The children as a program sees them: the elements of a list or a tuple, the keys and values of a
// map in turn, or the variables of a closure. NULL if it has none such, or they are unreadable.
void *bh_enter_value(struct bh_cursor *cursor, const struct bh_object *object);

bool bh_next_element(struct bh_cursor *cursor, bh_term *term); // for bh_next_child

// Of the innermost level. False if it has no more.
static inline bool bh_next_child(struct bh_cursor *cursor, bh_term *term)
{
	struct bh_level *top = cursor->top;
	if (!top->left)
		return false;
	top->taken++;
	if (top->is_list && top->left == 1)
		return bh_next_element(cursor, term);
	top->left--;
	*term = *top->next++;
	return true;
}

// Returns the level, which lasts until the next one is entered.
static inline void *bh_leave(struct bh_cursor *cursor)
{
	struct bh_level *left = cursor->top;
	if (left->owned)
		free(left->owned);
	cursor->top = --cursor->depth ? (void *)((char *)left - cursor->stride) : NULL;
	return left;
}

// For a walk that does nothing when a level ends. False once all have ended.
static inline bool bh_next_term(struct bh_cursor *cursor, bh_term *term)
{
	while (cursor->depth && !bh_next_child(cursor, term))
		bh_leave(cursor);
	return cursor->depth;
}

#define BH_LARGEST_STRUCT 128
// The module of an Elixir struct.
bh_term bh_struct_module(struct bh_process *process, const struct bh_object *map);
// Appends key, value, key, value... for a map of either kind.
bool bh_map_pairs(struct bh_process *process, const struct bh_object *map, bh_words *pairs);
