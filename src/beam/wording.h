// An origin in words, for a slot that has no variable or whose file is stripped.
#pragma once

#include "beam/origins.h"

// As seen from inside `function`. Appends nothing if there is little to say.
void bh_put_origin(bh_text *out, const struct bh_origins *origins, bh_origin origin,
		   const struct bh_function *function);
