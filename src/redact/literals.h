// The literals that processes and stores refer to. Each is written once for the node, when it is
// first met; the others, which are most of the constants in the code, are left out.
#pragma once

#include "os/cache.h"
#include "redact/terms.h"
#include "source/snapshot/writer.h"

struct bh_literals {
	pthread_mutex_t lock;
	struct bh_term_writer writer;
	struct bh_process process; // has no heap: it holds the copies
	struct bh_cache cache;
	bool is_cached;
	uint64_t saved_words;
};

// With `is_paged`, the node's memory can be read in whole pages.
void bh_literals_init(struct bh_literals *literals, struct bh_symbol_table *symbols, bool is_paged);
void bh_literals_deinit(struct bh_literals *literals);

bh_literal_placer bh_place_literal; // from any thread
// Adds those that wait as a unit, if they take `least_bytes`.
struct bh_error *bh_literals_save(struct bh_literals *literals, struct bh_writer *writer,
				  size_t least_bytes);
