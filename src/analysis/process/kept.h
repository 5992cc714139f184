// All that one process keeps alive, whoever else holds it too. Unlike a retained size, this does
// not change when another process drops its reference to one of the binaries.
#pragma once

#include "analysis/process/row.h"

struct bh_kept {
	uint64_t bytes;        // live data, messages and `binary_bytes`; or BH_UNKNOWN
	uint64_t binary_bytes; // the whole of each off-heap binary that those refer to
	char *binary_path;     // where most of that is, or NULL
};

void bh_kept_init(struct bh_kept *kept, struct bh_marks *marks, const struct bh_process_row *row,
		  struct bh_style style);
