// The counters of a running node, sampled in rounds between two readings.
#pragma once

#include "analysis/diagnosis/growth/trend.h"
#include "analysis/node/reading.h"

enum bh_measure {
	BH_NO_MEASURE,
	// Of a process. The first comes from its header, and the others take a copy of it.
	BH_MESSAGES,
	BH_DATA, // its live terms, their binaries and its stack
	BH_DEAD_BINARIES,
	BH_TIES,
	BH_WORK,
	// Of tables: those of a family, or of an owner
	BH_LIKE_TABLES,
	BH_OWNED_TABLES,
	BH_TABLE_DATA, // one table with its binaries, which takes a reading of its rows
	// Of the node
	BH_PROCESS_COUNT,
	BH_PORT_BYTES,       // by driver
	BH_CONNECTION_BYTES, // by node
	BH_TERM_BYTES,
	BH_TIMER_COUNT,
	BH_ATOM_COUNT,
	BH_MODULE_COUNT,
	BH_BLOCK_BYTES,  // by allocator
	BH_NATIVE_BYTES, // the id is whether all binaries are included
};

struct bh_subject {
	enum bh_measure measure;
	uint64_t id;
};

struct bh_series {
	// Of the first reading:
	uint64_t taken_ns, rss_bytes, lines[BH_LINES];
	struct bh_map groups;       // of its processes, by pid
	struct bh_map entry_counts; // of its findings, by pid or by the address of a table

	bh_words times; // of the rounds
	struct bh_map track_index;
	BH_VEC(bh_words) tracks; // a value for each round so far, or BH_UNKNOWN

	// Which processes there were. Those that came and went are forgotten.
	struct bh_map arrivals; // for each that was in the last round, 1 + the first that it was in
	BH_VEC(struct bh_departure {
		uint64_t group_key;
		uint64_t round; // the first without it
	}) departures;
	bool lacks_room; // for those
};

void bh_series_deinit(struct bh_series *series);

// Adds to the subject's value in the latest round.
void bh_series_add(struct bh_series *series, struct bh_subject subject, uint64_t value);
// The value of a subject in a round, or BH_UNKNOWN.
uint64_t bh_series_value(const struct bh_series *series, struct bh_subject subject, size_t round);
// Appends the rounds in which it was sampled.
void bh_series_points(const struct bh_series *series, struct bh_subject subject, bh_points *points);

// What tables with like names have in common: `cache_1` and `cache_2` are alike.
uint64_t bh_table_family(struct bh_node *node, const struct bh_ets *table);
