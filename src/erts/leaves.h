// Terms whose meaning lies outside the heap, or whose words differ between releases. Most of these
// are the operations of `bh_node`.
#pragma once

#include "erts/vm.h"

bool bh_erts_fun(struct bh_node *node, const struct bh_object *object, struct bh_fun *fun);
bool bh_erts_identity(struct bh_node *node, const struct bh_object *object,
		      struct bh_identity *identity);
bool bh_erts_bits(struct bh_node *node, const struct bh_object *object,
		  const struct bh_object *whole, struct bh_bits *bits);
bool bh_erts_holds_binary(struct bh_node *node, struct bh_memory *memory,
			  const struct bh_binary *binary);
bool bh_erts_record_type(const struct bh_object *definition, struct bh_record_type *type);

// Fills in all but `handles` and `bytes` from the header of an off-heap binary.
bool bh_erts_binary(const struct bh_release *release, struct bh_memory *memory, bh_addr address,
		    struct bh_binary *binary);
