// A process as one Erlang map. docs/reference/export.md describes it.
#pragma once

#include "analysis/path/path.h"
#include "base/file.h"

struct bh_export {
	struct bh_output *output;
	bool is_etf;
	const struct bh_path *path; // to the only terms to write, or NULL
	struct bh_style style;      // of that, and of errors
	uint64_t max_flat_bytes;    // BH_UNKNOWN for a limit that follows the size of the process
	uint64_t unreadable_count;
};

// Refuses a process whose flat form is over the limit before it writes anything.
struct bh_error *bh_export_process(struct bh_export *export, struct bh_process *process);
