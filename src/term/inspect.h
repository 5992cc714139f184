// A term on one line, as Erlang's shell or Elixir's `inspect` prints it.
#pragma once

#include "term/syntax.h"

struct bh_inspected {
	bool is_cut;     // it ends in "..."
	bool has_labels; // what it shares is written once, as `Shared1 = ...`, and then by that
			 // name
	uint64_t unreadable_count;
};

// In about `most_bytes`, and in time that follows those. Data is always shown, and the style says
// only whether cookies are. Sharing gets labels only if the term does not fit without.
struct bh_inspected bh_inspect(bh_text *out, struct bh_process *process, struct bh_style style,
			       bh_term term, uint64_t most_bytes);
