// What shapes need to know of a term that is still in the external format.
#pragma once

#include "term/etf.h"
#include "term/syntax.h"

// The last two append the text of an atom, the cookie's only
// with show_data: of the one that comes next, and of the module in the `count` pairs of a struct.
enum bh_kind bh_encoded_kind(enum bh_etf_tag tag);
bool bh_encoded_atom(struct bh_node *node, struct bh_style style, struct bh_bytes input,
		     bh_text *text);
bool bh_encoded_struct(struct bh_node *node, struct bh_style style, struct bh_bytes pairs,
		       uint64_t count, bh_text *module);
