// The ledger: the resident memory of a node, line by line. docs/reference/ledger.md gives the
// method.
#pragma once

#include "analysis/node/gap.h"

struct bh_ledger_row {
	const char *name;
	uint64_t bytes;       // unknown if the blocks that it lies in could not be read
	int64_t growth_bytes; // with a baseline; else BH_NO_CHANGE
	char *places;         // "eheap_alloc 12 MiB, ...", or NULL
};

#define BH_NO_CHANGE INT64_MIN

struct bh_ledger {
	uint64_t total_bytes; // resident; or what a core holds, or what a crash dump counts
	struct bh_ledger_row rows[BH_LINES];
	int64_t unexplained_bytes;
	bool lacks_pages; // it is not known which pages are resident
};

// Adds the resident bytes of a process's heaps to the first five of `lines`, or to BH_TORN where
// they cannot be told apart. Returns how much of their spare room is resident.
uint64_t bh_divide_heaps(struct bh_stores *stores, const struct bh_process *process,
			 const struct bh_process_row *row, uint64_t lines[BH_LINES]);

// `heaps` is the sum of those.
void bh_ledger_init(struct bh_ledger *ledger, const struct bh_usage *usage,
		    const uint64_t heaps[BH_LINES]);
// A crash dump has no addresses, so these lines are the VM's counts, resident or not.
void bh_ledger_init_counted(struct bh_ledger *ledger, const struct bh_crash *crash,
			    const struct bh_process_table *processes,
			    const struct bh_process_gap *gap, uint64_t term_bytes);
void bh_ledger_deinit(struct bh_ledger *ledger);

// For a ledger that lacks the pages: the most that can be resident of so much free memory.
uint64_t bh_most_resident(const struct bh_ledger *ledger, uint64_t free_bytes);
#define BH_AT_MOST                                                                                 \
	"this is the most that can be resident: without a page map, the kernel does not say how "  \
	"much is"
const char *bh_line_meaning(const struct bh_source *source, enum bh_line line);
