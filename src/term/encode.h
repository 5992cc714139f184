// Terms in the external term format, for binary_to_term/1.
#pragma once

#include "base/spool.h"
#include "term/object.h"

// Like bh_print_term, and with the same conditions; without the version byte.
struct bh_error *bh_encode_term(struct bh_process *process, bh_term term, bh_text *out,
				bh_sink *sink, void *context, uint64_t *unreadable);
