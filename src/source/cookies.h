// The atoms that count as data, beyond the node's own cookie, which a source finds when it opens.
#pragma once

#include "source/source.h"

// Adds the cookies that are set for other nodes. The source's stores are open.
struct bh_error *bh_source_find_cookies(struct bh_source *source);
// The same for a command that takes no account of the stores: it opens them without their blocks.
// It stops nothing, and costs nothing unless the node is distributed.
struct bh_error *bh_source_seek_cookies(struct bh_source *source);

static inline bool bh_is_distributed(struct bh_node *node)
{
	return !bh_atom_is(node, node->name, "nonode@nohost");
}
