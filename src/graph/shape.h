// A shape is a type as its author thinks of it: %MyApp.User{}, {row,_,_}, a closure by name.
#pragma once

#include "model/etf.h"
#include "model/syntax.h"

#define BH_DEEPEST_SHAPE 3
#define BH_WIDEST_RECORD 128 // a wider tuple is an array

const char *bh_kind_name(enum bh_kind kind);
// Names only the term itself; containers are "list", "map" or "tuple".
void bh_put_shape(bh_text *out, struct bh_process *process, struct bh_style style,
		  const struct bh_object *object);
// Also what is in containers, going by their first elements: "[%MyApp.User{}]".
void bh_put_nested_shape(bh_text *out, struct bh_process *process, struct bh_style style,
			 bh_term term);

// The tags of a message, nested: {'$gen_cast',{metric,_,_}}. Returns a hash of that; `out` may be
// NULL.
uint64_t bh_message_shape(bh_text *out, struct bh_process *process, struct bh_style style,
			  const struct bh_message *message);

// For messages that are still encoded. The last two append the text of an atom, the cookie's only
// with show_data: of the one that comes next, and of the module in the `count` pairs of a struct.
enum bh_kind bh_encoded_kind(enum bh_etf_tag tag);
bool bh_encoded_atom(struct bh_node *node, struct bh_style style, struct bh_bytes input,
		     bh_text *text);
bool bh_encoded_struct(struct bh_node *node, struct bh_style style, struct bh_bytes pairs,
		       uint64_t count, bh_text *module);

static inline bh_term bh_tuple_tag(const struct bh_object *tuple)
{
	return tuple->child_count && tuple->child_count <= BH_WIDEST_RECORD &&
			       bh_is_atom(tuple->children[0])
		       ? tuple->children[0]
		       : BH_NONE;
}
