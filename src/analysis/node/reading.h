// One reading of a node: its processes, its stores, the binaries between them, and the ledger.
#pragma once

#include "analysis/node/ledger.h"
#include "analysis/node/summaries.h"
#include "analysis/node/table_contents.h"

struct bh_table_row {
	struct bh_ets ets;
	uint64_t index; // among the stores' tables
	bh_term owner_name;
	uint64_t binary_bytes;
	uint64_t total_bytes;         // the two together, by which tables are ranked
	struct bh_contents *contents; // or NULL
	uint64_t unclaimed_bytes;     // by any finding so far
};

struct bh_reading_plan {
	struct bh_process_plan processes; // a table of `detail_bytes` gets its contents too
	bool only_tables;                 // no processes, other stores or ledger
	const char *table;                // with that: only this one, and with its contents
	bool with_binary_rows;
	bool with_every_binary; // whatever the view's limit
	// If set, called with the table of processes's context for each part of a table, from any
	// thread.
	void (*also_rows)(void *context, struct bh_marks *marks);
};

struct bh_reading {
	struct bh_source *source;
	struct bh_node *node; // the source's
	struct bh_reading_plan plan;
	struct bh_stores *stores; // NULL if the source has none: then only `processes` is filled in
	uint64_t taken_ns;

	struct bh_process_table processes;
	BH_VEC(struct bh_table_row) tables; // largest first
	struct bh_binaries binaries;
	struct bh_store_summaries summaries;
	struct bh_usage usage;
	struct bh_ledger ledger;
	struct bh_process_gap gap; // of a crash dump

	struct bh_map rows; // pid to 1 + its row; made when it is first needed
	bool has_rows;
	struct bh_map recalled; // pid to the row of a minor process that has been read again
};

// Fails for a source without stores, unless `may_lack_stores`.
struct bh_error *bh_reading_init(struct bh_reading *reading, struct bh_source *source,
				 const struct bh_reading_plan *plan, bool may_lack_stores);
void bh_reading_deinit(struct bh_reading *reading);

// The index of a table among the open stores', by its name or its id.
struct bh_error *bh_choose_table(struct bh_source *source, const char *name, size_t *chosen);

// What native code has in use. A process that was not looked into may hold any of the binaries that
// seem to have no holder, so those count only `with_unheld`.
uint64_t bh_native_bytes(const struct bh_reading *reading, bool with_unheld);
uint64_t bh_untold_malloc_bytes(const struct bh_reading *reading); // of that, what may be free

// NULL if there is none. A minor process is read again for it, and its row is in no total.
struct bh_process_row *bh_reading_process(struct bh_reading *reading, bh_term pid);
bool bh_reading_has(struct bh_reading *reading, bh_term pid); // that process
// Reads the table's rows again if need be.
const struct bh_contents *bh_reading_contents(struct bh_reading *reading,
					      struct bh_table_row *table);
// Reads them again in any case. The caller destroys `*contents`, also after an error.
struct bh_error *bh_read_table_again(struct bh_reading *reading, const struct bh_table_row *table,
				     const struct bh_view *view, struct bh_contents **contents);
