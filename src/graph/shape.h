// A shape is a type as its author thinks of it: %MyApp.User{}, {row,_,_}, a closure by name.
#pragma once

#include "term/syntax.h"

#define BH_DEEPEST_SHAPE 3
#define BH_WIDEST_RECORD 128 // a wider tuple is an array
#define BH_MOST_BLANKS 12    // more are counted instead

const char *bh_kind_name(enum bh_kind kind);
// Names only the term itself; containers are "list", "map" or "tuple".
void bh_put_shape(bh_text *out, struct bh_process *process, struct bh_style style,
		  const struct bh_object *object);
// Also what is in containers, going by their first elements: "[%MyApp.User{}]".
void bh_put_nested_shape(bh_text *out, struct bh_process *process, struct bh_style style,
			 bh_term term);

// The elements of a tuple after its tag: ",_,_".
void bh_put_blanks(bh_text *out, struct bh_style style, uint64_t count);

static inline bh_term bh_tuple_tag(const struct bh_object *tuple)
{
	return tuple->child_count && tuple->child_count <= BH_WIDEST_RECORD &&
			       bh_is_atom(tuple->children[0])
		       ? tuple->children[0]
		       : BH_NONE;
}
