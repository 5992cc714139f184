// The atoms that count as data, beyond the node's own cookie, which a source finds when it opens.
#pragma once

#include "source/source.h"

// Adds the cookies that are set for other nodes. The source's stores are open.
struct bh_error *bh_source_find_cookies(struct bh_source *source);
