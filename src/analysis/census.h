// One row for each process of a node, and groups of like processes.
#pragma once

#include "analysis/binaries.h"
#include "analysis/detail.h"
#include "graph/fingerprint.h"
#include "source/source.h"

struct bh_process_row {
	struct bh_vitals vitals;
	char *label;
	const char *behaviour;
	const char *status, *unread;  // names; the second is NULL for a whole process
	const struct bh_site *origin; // what like processes have in common
	uint64_t live_bytes, mailbox_bytes, message_count, binary_bytes;
	uint64_t link_count, monitor_count, monitored_by_count;

	// Lower bounds, which are known even when those above are not.
	uint64_t reached_bytes;                          // by the roots, on the heap
	uint64_t backlog_bytes;                          // the messages
	uint64_t own_binary_bytes, backlog_binary_bytes; // binaries that only those two hold

	const struct bh_binary_sum *binaries; // if they were joined across the node
	struct bh_detail *detail;             // or NULL
	uint64_t unclaimed_bytes;             // by any finding so far
};

// Measures a process. `marks` is NULL if it has no terms.
void bh_process_row_init(struct bh_process_row *row, struct bh_process *process,
			 const struct bh_marks *marks, struct bh_style style);
void bh_process_row_deinit(struct bh_process_row *row);

struct bh_copy_row {
	struct bh_fingerprint print;
	bh_term pid;
};

struct bh_census_plan {
	struct bh_view view;
	uint64_t detail_bytes; // a process this large gets its detail; BH_UNKNOWN for none
	bool with_fingerprints;
	// If set, called for each process that has terms, from any thread.
	void (*also)(void *context, struct bh_marks *marks, const struct bh_process_row *row,
		     unsigned worker);
	void *context;
};

struct bh_census {
	BH_VEC(struct bh_process_row) rows; // largest first
	BH_VEC(struct bh_copy_row) copies;
	uint64_t memory_bytes; // a lower bound unless `is_exact`
	bool is_exact;
};

struct bh_error *bh_census_init(struct bh_census *census, struct bh_source *source,
				const struct bh_census_plan *plan);
void bh_census_deinit(struct bh_census *census);

// The fingerprints that a census takes of a process.
void bh_census_fingerprint(struct bh_marks *marks, bh_fingerprints *prints);

struct bh_group_row {
	const struct bh_site *origin;
	const char *behaviour;
	bh_term largest; // pid
	uint64_t count;
	uint64_t memory_bytes, live_bytes, mailbox_bytes,
		message_count; // unknown if any member's is
	uint64_t least_bytes, largest_bytes;
	bh_words members; // indexes of rows, largest first
};
typedef BH_VEC(struct bh_group_row) bh_group_rows;

static inline uint64_t bh_origin_key(const struct bh_site *origin)
{
	return origin ? bh_mix(bh_mix(origin->module, origin->function << 8), origin->arity) : 0;
}

void bh_groups_init(bh_group_rows *groups, const struct bh_census *census); // largest first
void bh_groups_deinit(bh_group_rows *groups);
