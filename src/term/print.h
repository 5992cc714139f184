// Terms as text, with their data.
#pragma once

#include "base/spool.h"
#include "term/syntax.h"

// In full, for file:consult/1. What has no literal becomes a tagged tuple; docs/reference/export.md
// lists them. The caller has checked that the term is finite and of a sensible size. Whenever `out`
// has grown large, it is given to the sink and emptied. `*unreadable` counts the parts that were.
struct bh_error *bh_print_term(struct bh_process *process, bh_term term, bh_text *out,
			       bh_sink *sink, void *context, uint64_t *unreadable);
void bh_print_bytes(bh_text *out, struct bh_bytes bytes); // as a binary

// The start of a term, in about `width` bytes. Without `show_data`, the contents of binaries,
// strings and numbers are left out.
void bh_print_preview(bh_text *out, struct bh_process *process, struct bh_style style, bh_term term,
		      size_t width);
