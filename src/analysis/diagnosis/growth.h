// The sizes of all that a finding can be about, to be compared with those of a later reading.
#pragma once

#include "analysis/node/reading.h"

#define BH_LEAST_GROWTH (64 * BH_KIB) // that a finding can be about

enum bh_measure {
	BH_NO_MEASURE,
	// Of a process, or of a group of them
	BH_DATA,
	BH_BACKLOG,
	BH_TIES,
	BH_PINNED,
	BH_MEMORY,
	// Of the tables with like names
	BH_TABLES,
	// Of the node
	BH_LEDGER_LINE,
	BH_ATOM_COUNT,
	BH_PORT_BYTES,
	BH_NATIVE_IN_USE, // the id is whether the binaries that nothing holds are included
};

struct bh_sizes {
	struct bh_map values; // by subject
	uint64_t taken_ns, rss_bytes;
	uint64_t untold_malloc_bytes;
	bool has_crowds;  // whose members have no sizes of their own
	bool is_complete; // the source was read whole
};

void bh_sizes_init(struct bh_sizes *sizes, const struct bh_reading *reading);
void bh_sizes_deinit(struct bh_sizes *sizes);

static inline uint64_t bh_subject(enum bh_measure measure, uint64_t id)
{
	return bh_mix(id, (uint64_t)measure << 56);
}

// What tables with like names have in common: `cache_1` and `cache_2` are alike.
uint64_t bh_table_family(struct bh_node *node, const struct bh_ets *table);

static inline uint64_t bh_gain(int64_t growth)
{
	return growth > 0 ? (uint64_t)growth : 0;
}

static inline uint64_t bh_magnitude(int64_t growth)
{
	return growth == BH_NO_CHANGE ? 0 : (uint64_t)llabs(growth);
}

// A heap that only one of two readings could look into moves between `torn` and the lines of heaps
// without growing. Whether that may be a tenth of such a line's change.
static inline bool bh_is_torn_growth(int64_t of_line, int64_t of_torn)
{
	return bh_magnitude(of_line) && (of_line > 0) != (of_torn > 0) &&
	       bh_magnitude(of_torn) * 10 >= bh_magnitude(of_line);
}
