// The shape of a message, which is the same whether or not it is still encoded.
#pragma once

#include "graph/shape.h"

// The tags of a message, nested: {'$gen_cast',{metric,_,_}}. Returns a hash of that; `out` may be
// NULL.
uint64_t bh_message_shape(bh_text *out, struct bh_process *process, struct bh_style style,
			  const struct bh_message *message);
