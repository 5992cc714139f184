// Tells large binaries apart whose two ends are equal. Only those are read in full.
#pragma once

#include "graph/marks.h"

// Of one process, or one part of a store. A zeroed one is ready.
struct bh_lookalikes {
	struct bh_map
		places; // by the hash of the ends: where the first lies, or that there are more
	struct bh_map hashes; // of all the bytes, by place
	uint64_t slice_bytes; // that have been read
};

// Each binary is noted, with what bh_hash_bits made of it, before any is asked for.
void bh_lookalikes_note(struct bh_lookalikes *lookalikes, const struct bh_bits *bits,
			uint64_t hash);
// Returns a hash that two of the noted binaries share only if all their bytes are equal.
uint64_t bh_lookalikes_hash(struct bh_lookalikes *lookalikes, struct bh_process *process,
			    const struct bh_bits *bits, uint64_t hash);
void bh_lookalikes_deinit(struct bh_lookalikes *lookalikes);
