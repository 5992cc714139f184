// The atoms that count as data: the node's own cookie, and those that it has set for other nodes.
#pragma once

#include "source/kind.h"

// The last step of opening any source. If a cookie may have been missed, it warns and sets the
// node's `has_unknown_cookies`. It never stops the node, and costs nothing unless that is
// distributed.
void bh_source_find_cookies(struct bh_source *source);
