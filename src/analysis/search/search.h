// Who holds a value, or terms of a shape, in the whole of a source.
#pragma once

#include "analysis/node/reading.h"
#include "analysis/search/places.h"

struct bh_search {
	bh_match_rows matches; // one for each owner and path, the largest first
	uint64_t count, owner_count;
	uint64_t retained_bytes; // of a shape
	bool is_exact;           // or else the count is a lower bound
	// As much of a reading as it takes to name the owners: the stores, the keys of persistent
	// terms, and the rows of the processes that have a match.
	struct bh_reading owners;
};

// What could not be searched becomes warnings of the source.
struct bh_error *bh_search_init(struct bh_search *search, struct bh_source *source,
				const struct bh_needle *needle, struct bh_style style);
void bh_search_deinit(struct bh_search *search);
