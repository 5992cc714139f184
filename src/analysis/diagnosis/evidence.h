// All that a cause is judged by: plain figures about the subject of one finding. The kind of the
// finding gathers the parts that apply to it, and the others stay zero.
#pragma once

#include "analysis/diagnosis/finding.h"
#include "analysis/diagnosis/growth/trend.h"
#include "analysis/libraries/libraries.h"
#include "analysis/process/entries.h"

#define BH_LEAST_LARGE (10 * BH_MIB)
#define BH_MANY_ATOMS 200000 // more than the code of a large system has
#define BH_LONGEST_FLUSH 70  // seconds: few buffers are emptied less often than once a minute

struct bh_growth {
	struct bh_trend trend;
	const char *unit; // of its samples, if those are counts
	uint64_t bytes;   // that its last sample stands for
	double bytes_per_second;
	double age_seconds; // its size over that
};

// One instant cannot tell a process that is stuck from one that is between two jobs. So in a
// running node, some of the processes are looked at several times more.
struct bh_look {
	bool is_taken;
	double gone_share,
		idle_share;   // of their bytes: those that ended, and those that did no work
	double lasting_share; // of the largest one's binaries or resources
	// Of the largest:
	bool has_worked, has_passed_over, has_taken_oldest;
	uint64_t most_messages, last_messages;
	const struct bh_site *usual_frame; // of the user's own
};

struct bh_process_evidence {
	uint64_t count;
	enum bh_doing doing;   // for most of their bytes
	double idle_share;     // of their bytes, in those that are not at work
	uint64_t orphan_count; // that each have a parent or an owner of their own, which has ended
	bool has_owners;       // it is not the parents that have ended
	bh_term opener;        // a living parent of most
	bool is_supervised;    // that is a supervisor
	bh_term root;          // the process at the end of the calls that they wait for
	enum bh_doing root_doing;
	uint64_t root_messages;
	bool is_deadlock; // the calls lead back to one of the callers
	bool is_relayed;  // they all go to processes of libraries

	// Of the largest:
	uint64_t bytes, data_bytes, stack_bytes, text_bytes, binary_bytes, message_count;
	uint64_t usual_bytes; // of the others like it, or 0
	bool is_server;       // it has a behaviour
	bool is_runtime;      // it is a server of OTP's or Elixir's own
	bool is_job;          // its data is that of one piece of work
	bool is_kept;         // its data is in its state or its dictionary
	bool has_passed_over;
	bool is_formatting;
	uint64_t captured_bytes;         // that it reaches through a closure of the user's
	uint64_t repeat, repeated_bytes; // the frames of its commonest site, and what those hold
	bool is_looping;                 // it waits in the function of those frames
	bool walks_list;                 // they go over a list
};

// The counts are of the sample, apart from the first.
struct bh_entry_evidence {
	enum bh_form form;
	uint64_t count, sample_count;
	bool keeps_count; // it has no more entries than at the first reading
	uint64_t key_count, stopped_count;
	uint64_t list_length; // the mean of each entry's longest list

	// The field that has most pids which have ended.
	uint64_t ended_count, living_count;
	const char *pid_place;
	bool is_pid_in_key, is_pid_first;
	bool is_timed; // the entries are in order of time, as in a log

	// The part of the key that has most distinct values, and the most that any other part has.
	const char *key_place; // or NULL
	enum bh_sort key_sort;
	uint64_t part_count, other_part_count;
	uint64_t value_count; // distinct, of the fields that are most of a large value; or 0
};

// Many like things that last until they are given up.
enum bh_hoard {
	BH_NO_HOARD,
	BH_TABLE_HOARD,
	BH_PORT_HOARD,
	BH_MONITOR_HOARD,
	BH_ALIAS_HOARD,
	BH_FOREIGN_MONITOR_HOARD, // set by others
	BH_TIMER_HOARD,
	BH_TERM_HOARD,
	BH_RESOURCE_HOARD,
};

struct bh_hoard_evidence {
	enum bh_hoard what;
	uint64_t count;         // that one owner has
	uint64_t useless_count; // that can serve nothing any more
};

// Blocks that nothing was seen to hold.
struct bh_block_evidence {
	uint64_t like_count, like_bytes; // of the commonest size or two
	bool has_library;                // that could have made them
	const char *bug;                 // of the VM's, that fits; or NULL
	uint64_t dead_resource_count;    // that may account for them, and only garbage refers to
};

// What the schedulers say of heap that has no owner.
enum bh_lead {
	BH_NO_LEAD,
	BH_ZOMBIE_LEAD,
	BH_BUSY_SCHEDULER_LEAD,
	BH_COPY_LEAD,
};

struct bh_evidence {
	const struct bh_finding_kind *kind;
	uint64_t bytes;
	uint64_t node_bytes; // without what the VM has freed and keeps
	bool is_near_limit;
	bool is_remainder; // of a line of the ledger, with no one subject
	struct bh_growth growth;
	struct bh_look look;
	struct bh_process_evidence processes;
	struct bh_entry_evidence entries;
	struct bh_hoard_evidence hoard;
	struct bh_block_evidence blocks;
	enum bh_lead lead;

	uint64_t copy_bytes, bytes_per_copy; // of equal data
	uint64_t deleted_bytes;              // rows that a fixed table keeps; may be unknown
	uint64_t queued_bytes, buffer_bytes; // in ports or connections, to write and to read into
	uint64_t socket_count;               // that have such a buffer
	bool are_in_packets;                 // those buffers mostly have the starts of packets
	bool are_heaps_pinning;              // the blocks that keep sparse carriers are heaps
	uint64_t binary_count;               // that are pinned
	uint64_t generated_count;            // atoms or modules of one pattern
	uint64_t message_bytes;              // of a timer, on average
	uint64_t dead_bytes;                 // of garbage: what was written and is not just room
};

// A tenth of the node, a fifth, and half.
static inline bool bh_is_large(const struct bh_evidence *evidence)
{
	return evidence->bytes >= bh_max(evidence->node_bytes / 10, BH_LEAST_LARGE);
}

static inline bool bh_is_much(const struct bh_evidence *evidence)
{
	return evidence->bytes >= bh_max(evidence->node_bytes / 5, BH_LEAST_LARGE);
}

static inline bool bh_is_most(const struct bh_evidence *evidence)
{
	return evidence->bytes >= bh_max(evidence->node_bytes / 2, BH_LEAST_LARGE);
}

// A holder that is not large counts if it would double within a day.
static inline bool bh_rises(const struct bh_evidence *evidence)
{
	return evidence->growth.trend.course == BH_RISES &&
	       (bh_is_large(evidence) || evidence->growth.age_seconds < 86400);
}

static inline bool bh_is_young(const struct bh_evidence *evidence)
{
	return evidence->growth.age_seconds < BH_LONGEST_FLUSH;
}

// It was seen to stay level, to cycle or to shrink.
static inline bool bh_is_bounded(const struct bh_evidence *evidence)
{
	return evidence->growth.trend.course >= BH_LEVEL && !bh_rises(evidence);
}

static inline bool bh_passes(const struct bh_evidence *evidence)
{
	enum bh_course course = evidence->growth.trend.course;
	return course == BH_CYCLES || course == BH_SHRINKS || evidence->look.gone_share > 0.5;
}

// A source that cannot be looked at again goes by what the processes were doing.
static inline bool bh_stays_idle(const struct bh_evidence *evidence)
{
	return evidence->processes.idle_share > 0.5 &&
	       (!evidence->look.is_taken || evidence->look.idle_share > 0.5);
}
