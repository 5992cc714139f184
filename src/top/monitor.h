// A running node, kept in view for hours. It reads the headers of processes and the counters of
// tables and allocators, stops nothing, and works in short steps. docs/guides/top.md gives the
// figures.
#pragma once

#include "source/capture/glance.h"
#include "source/capture/scan.h"
#include "source/live/live.h"
#include "top/meter.h"

// The amount of a process is the least that it takes, binaries included, and its messages.
struct bh_monitored_process {
	struct bh_meter_row meter; // the key is its pid
	bh_addr address;
	uint64_t heap_bytes, binary_bytes;
	const char *status;
	uint64_t group_key;
	// From the last glance:
	uint32_t glanced_at; // the number of that reading, or 0
	bh_term name;
	char *label;
	const char *group;       // its name, which lasts until the next step
	struct bh_site *current; // or NULL; kept only for the rows that are shown
};

// Its amount is the sum of its members'.
struct bh_monitored_group {
	struct bh_meter_row meter;
	char *name;
	uint64_t count, heap_bytes, binary_bytes;
	bh_term largest;
	uint64_t largest_bytes;
};

// Its amount is its memory and its rows.
struct bh_monitored_table {
	struct bh_meter_row meter;
	struct bh_ets ets;
};

// A line of the ledger, an allocator's blocks, or the resident size.
struct bh_monitored_total {
	struct bh_meter_row meter;
	const char *name;
};

enum bh_monitor_view {
	BH_VIEW_LEDGER,
	BH_VIEW_PROCESSES,
	BH_VIEW_GROUPS,
	BH_VIEW_TABLES,
	BH_VIEWS
};

struct bh_ledger_sample {
	uint64_t taken_ns, total_bytes;
	uint64_t lines[BH_LINES];
	int64_t unexplained_bytes;
};

struct bh_monitor {
	struct bh_source *source;
	struct bh_style style;
	struct bh_meter views[BH_VIEWS], allocators, resident;
	bool has_all_tables;
	struct bh_ledger_sample ledger; // the last, if its view has had a reading

	// The reading under way:
	enum {
		BH_AT_REST,
		BH_SCANNING,
		BH_NAMING
	} phase;
	struct bh_scan scan;
	struct bh_glancer glancer;
	bh_gauges gauges;
	uint64_t began_ns;
	size_t naming_at, renaming_at;
};

void bh_monitor_init(struct bh_monitor *monitor, struct bh_source *source, struct bh_style style);
void bh_monitor_deinit(struct bh_monitor *monitor);
// Does some milliseconds of a reading, beginning one if need be; it is over when `phase` is
// BH_AT_REST again. `*has_changed` is set if rows have come, gone or moved.
struct bh_error *bh_monitor_step(struct bh_monitor *monitor, bool *has_changed);
// Brings the name and the place of a process up to date, at most once for each reading.
void bh_monitor_glance(struct bh_monitor *monitor, struct bh_monitored_process *process);

// A ledger takes a whole reading of the node, from a source that has been used for nothing else.
struct bh_error *bh_sample_ledger(struct bh_source *source, struct bh_ledger_sample *sample);
void bh_monitor_add_ledger(struct bh_monitor *monitor, const struct bh_ledger_sample *sample);

enum bh_order_key {
	BH_BY_MEMORY,
	BH_BY_RATE,
	BH_BY_MESSAGES,
	BH_BY_BINARY,
	BH_BY_COUNT, // of a group's processes, or a table's rows
	BH_ORDER_KEYS
};

struct bh_selection {
	enum bh_monitor_view view;
	enum bh_order_key key; // by memory, in a view that does not have it
	const char *filter;    // in a pid, name, label, group or owner, in either case; or NULL
	bool is_of_group;
	uint64_t group_key;
};

const char *bh_order_key_name(enum bh_order_key key);
bool bh_view_has_key(enum bh_monitor_view view, enum bh_order_key key);
// The indexes of the view's rows that match, largest first. They last until rows change.
void bh_monitor_select(const struct bh_monitor *monitor, const struct bh_selection *selection,
		       bh_ids *indexes);
const char *bh_monitor_group_name(const struct bh_monitor *monitor, uint64_t key);
