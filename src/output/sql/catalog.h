// All that can be asked of one source, read when it is first needed and then kept.
//
// A source's stores can be read only once, and with them its processes. What one process or one
// table is made of is read apart, and only for those that are asked about.
#pragma once

#include "analysis/diagnosis/verdict.h"
#include "analysis/process/anatomy.h"
#include "analysis/tree/tree.h"
#include "tables/cell.h"

enum bh_need {
	BH_NEED_PROCESSES = 1 << 0,
	BH_NEED_STORES = 1 << 1,
	BH_NEED_BINARIES = 1 << 2, // a row for each
	BH_NEED_FINDINGS = 1 << 3,
	BH_NEED_GROUP_SHAPES = 1 << 4,
	BH_NEED_DETAILS = 1 << 5,   // of every process
	BH_NEED_ANATOMIES = 1 << 6, // likewise
};

struct bh_group_shape {
	const struct bh_site *origin;
	struct bh_shape_row sum;
	uint64_t process_count;
};

struct bh_totals {
	uint64_t rss_bytes, total_bytes, process_count;
	int64_t unexplained_bytes;
	uint64_t unheld_count, unheld_bytes;
};

// What has been read of one process. Either part may be NULL.
struct bh_inspection {
	bh_term pid;
	struct bh_detail *detail;
	struct bh_anatomy *anatomy;
};

struct bh_catalog {
	// Set these and zero the rest.
	struct bh_source *source;
	struct bh_style style;
	struct bh_listing only; // if it has a pid, the one process to read
	bool is_asked_again;    // so the one reading of the stores has to serve any question
	// If set, it gets each inspection, one at a time, and none is kept.
	struct bh_error *(*take)(void *context, const struct bh_inspection *inspection);
	void *context;

	unsigned has; // needs
	struct bh_verdict verdict;
	struct bh_description description;
	struct bh_totals totals;
	struct bh_tree tree; // made when it is first listed
	BH_VEC(const char *) warnings;
	BH_VEC(struct bh_connection) connections; // the stores'
	BH_VEC(struct bh_group_shape) group_shapes;
	BH_VEC(struct bh_inspection) inspections;

	pthread_mutex_t lock;
	unsigned wanted;          // of each process that is being read
	struct bh_error *failure; // while it was
	bool is_spoilt;           // the reading of the stores failed
	bool has_listings;
	bool has_missed_some, has_changed_table; // and has said so
	bh_listings listings;
	struct bh_contents **contents; // for each row of the tables
	struct bh_map listing_index, inspection_index, group_shape_index;
	struct bh_pool texts, shape_names;
	struct bh_arena details;
	uint64_t anatomy_bytes, load_count;
};

void bh_catalog_deinit(struct bh_catalog *catalog);
bool bh_catalog_is_one_process(const struct bh_catalog *catalog);
struct bh_spelling bh_catalog_spelling(struct bh_catalog *catalog);

// With BH_NEED_STORES or BH_NEED_FINDINGS, the rows of an earlier reading are replaced.
struct bh_error *bh_catalog_read(struct bh_catalog *catalog, unsigned needs);
// `need` is BH_NEED_DETAILS or BH_NEED_ANATOMIES. The inspection is all zeros if there is no such
// process.
struct bh_error *bh_catalog_inspection(struct bh_catalog *catalog, struct bh_bytes pid,
				       unsigned need, struct bh_inspection *inspection);
// Of a row of the reading's tables.
struct bh_error *bh_catalog_contents(struct bh_catalog *catalog, size_t index,
				     const struct bh_contents **contents);
// Brings the source's warnings up to date. Those that it had stay in their places.
void bh_catalog_conclude(struct bh_catalog *catalog);
void bh_catalog_make_room(struct bh_catalog *catalog); // may drop all inspections
