// What is kept of a process once it has been read.
#pragma once

#include "analysis/libraries/libraries.h"
#include "analysis/node/binaries.h"
#include "analysis/process/detail.h"
#include "analysis/process/duty.h"
#include "graph/fingerprint.h"

// One process, or a crowd: like processes that were added up. A crowd has the sums of its members'
// figures, no name and no detail, and an id in place of a pid.
struct bh_process_row {
	struct bh_vitals vitals;
	uint64_t count; // of processes
	char *label;
	const char *behaviour;
	const char *status, *unread;  // names; the second is NULL for a whole process
	const struct bh_site *origin; // what like processes have in common
	const struct bh_duty *duty;   // or NULL
	char *topic;                  // of its duty, or NULL
	uint64_t group_key;
	const struct bh_site *own_frame; // the innermost that is no library's, or NULL
	enum bh_doing doing;
	bh_term callee;      // whose answer it seems to wait for, or BH_NONE
	bh_term application; // a name, or BH_NONE
	bool is_master;      // of that application
	bool is_minor;       // see minors.h; for a crowd, all its members are
	uint64_t live_bytes, mailbox_bytes, message_count, binary_bytes;
	uint64_t link_count, monitor_count, monitored_by_count;

	// Lower bounds, which are known even when those above are not.
	uint64_t reached_bytes;                          // by the roots, on the heap
	uint64_t backlog_bytes;                          // the messages
	uint64_t own_binary_bytes, backlog_binary_bytes; // binaries that go to those two
	// Those that nothing else refers to, which a process knows without the rest of its node.
	uint64_t sole_binary_bytes, sole_backlog_binary_bytes;

	const struct bh_binary_sum *binaries; // if they were joined across the node
	struct bh_detail *detail;             // or NULL
	bool lacks_room;                      // for its detail
	// Of its heaps: the room that has no terms, and how much of that is known not to be
	// resident.
	uint64_t spare_bytes, absent_bytes;
	uint64_t encoding_bytes;  // in the buffers of a term that it is encoding
	uint64_t unclaimed_bytes; // by any finding so far
};
typedef BH_VEC(struct bh_process_row) bh_process_rows;

// A crowd's id is a small integer, which no pid is.
static inline bool bh_is_crowd(bh_term pid)
{
	return bh_is_small(pid);
}

// Its memory, without the pages that are known not to be resident.
static inline uint64_t bh_resident_size(const struct bh_process_row *row)
{
	return bh_less(bh_least_bytes(&row->vitals), row->absent_bytes);
}

// With all else that goes to it.
static inline uint64_t bh_whole_size(const struct bh_process_row *row)
{
	return bh_resident_size(row) + row->own_binary_bytes + row->backlog_binary_bytes +
	       row->encoding_bytes;
}

// What its roots hold, which a collection does not change.
static inline uint64_t bh_data_size(const struct bh_process_row *row)
{
	return row->reached_bytes + row->own_binary_bytes + bh_known(row->vitals.stack_bytes);
}

// Measures a process. `marks` is NULL if it has no terms.
void bh_process_row_init(struct bh_process_row *row, struct bh_process *process,
			 const struct bh_marks *marks, struct bh_style style);
// Gives it its detail, or sets `lacks_room`. False if its terms make no sense.
bool bh_process_row_add_detail(struct bh_process_row *row, struct bh_marks *marks,
			       const struct bh_view *view);
void bh_process_row_deinit(struct bh_process_row *row);

// A large term of a process, or equal terms at the same position in members of a crowd.
struct bh_copy_row {
	struct bh_fingerprint print;
	bh_term pid;
	uint32_t count;
	uint32_t process_count; // leaves out those that have an earlier copy
};
typedef BH_VEC(struct bh_copy_row) bh_copy_rows;

static inline uint64_t bh_origin_key(const struct bh_site *origin)
{
	return origin ? bh_mix(bh_mix(origin->module, origin->function << 8), origin->arity) : 0;
}
