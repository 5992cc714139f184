// The machine of the second pass, which goes through terms in order on one thread. graph/walk.h has
// the method.
#pragma once

#include "graph/holders.h"
#include "graph/marks.h"

#define BH_ROLE_BITS 3

// A term that has a name of its own, wherever it is met near the roots.
struct bh_alias {
	bh_term term;
	uint32_t holder;
};
typedef BH_VEC(struct bh_alias) bh_aliases;

// Called for each term once its children are done. `dominator` is BH_NONE if no term dominates it.
typedef void bh_term_observer(void *context, bh_term term, bh_term dominator, uint32_t holder,
			      uint64_t retained_bytes);

// The part that a term plays. Only the first two are counted, and have a path of their own.
enum bh_role {
	BH_AS_TERM,
	BH_AS_LIST,     // a run of cells
	BH_AS_BRANCH,   // of a hash map
	BH_AS_PAIR,     // in a hash map
	BH_AS_KEYS,     // of a flat map
	BH_AS_INTERNAL, // a binary's handle, a fun's link, a record's definition
};

// A term whose children are being walked.
struct bh_open_term {
	const bh_term *children;
	bh_term term;
	uint64_t retained_bytes;
	uint32_t next, count;
	uint32_t bucket;
	uint32_t born;     // the walker's clock when it was pushed
	uint32_t queue;    // 1 + the index of the one that has its waiting terms, or 0
	bool is_outermost; // of its shape
	uint8_t role, kind;
	bool is_wide;
};

// A shared term whose last referrer is still to come.
struct bh_pending {
	uint32_t left;
	union {
		uint32_t first_met; // the walker's clock at its first referrer, or 0
		uint32_t outer;     // once it waits: the bucket of its last referrer
	};
	uint32_t holder;
};

// What a helper knows of a shared term.
struct bh_meeting {
	uint64_t entry; // as in a queue; 0 for a binary
	struct bh_pending pending;
	uint32_t number; // in the `pending` of the main walker
	uint32_t count;  // of its referrers here
	uint32_t outer;  // the bucket of the last of those
};
typedef BH_VEC(struct bh_meeting) bh_meetings;

// The shared terms that wait for the walker to return to their dominator.
struct bh_waiting {
	bh_words entries; // each a term, shifted left, and its role
	size_t next, end; // of those that are being entered; later ones come after `end`
};

// A term to go into from the top frame.
struct bh_walk_step {
	bh_term term;
	uint32_t holder;
	uint32_t outer; // the bucket of the term that refers to it
	uint8_t role;
	bool has_waited; // all its referrers have been met
};
typedef BH_VEC(struct bh_walk_step) bh_walk_steps;

struct bh_walker {
	struct bh_marks *marks;
	struct bh_process *process;
	struct bh_holders *holders;
	const bh_aliases *aliases;
	bh_term_observer *observer;
	void *context;
	BH_VEC(struct bh_open_term) frames; // the first stands for the process
	uint32_t clock; // counts the shared terms and binaries that have been met
	BH_VEC(struct bh_waiting) queues;
	bh_ids free_queues;
	struct bh_pending *pending; // by rank, and then for each binary
	uint64_t words_left;
	uint64_t wide_count; // a term with this many parts is wide
	bool lacks_room;
	bool is_cut_short;  // a term had more words than were left
	uint32_t merged[3]; // the last merge of holders, and its result

	// A helper only reads `pending`, and keeps what it meets here.
	bool is_helper;
	bh_meetings meetings;
	struct bh_map meeting_index;
};

void bh_walker_deinit(struct bh_walker *walker); // all but `pending`

void bh_walker_step(struct bh_walker *walker, const struct bh_walk_step *step);
// Goes on until only `floor` frames are left. It stops early, and returns true, when the top frame
// is wide or has that many terms waiting.
bool bh_walker_run(struct bh_walker *walker, size_t floor);
// Takes a term that waits for the top frame. False if none is left.
bool bh_walker_next_waiting(struct bh_walker *walker, struct bh_walk_step *step);
// Counts the referrers that a helper has met, as if they were children of the top frame.
void bh_walker_adopt(struct bh_walker *walker, const struct bh_meeting *meetings, size_t count);
// Call before each step, with those that are left.
void bh_walker_prefetch(const struct bh_walker *walker, const struct bh_walk_step *steps,
			size_t count);

// Counts a cell or a branch as part of the top frame, without a frame of its own.
static inline void bh_walker_absorb(struct bh_walker *walker, uint64_t words)
{
	struct bh_open_term *frame = &BH_LAST(walker->frames);
	uint64_t bytes = words * bh_word_bytes(walker->process->node);
	frame->retained_bytes += bytes;
	walker->holders->buckets.at[frame->bucket].shallow_bytes += bytes;
	walker->words_left -= words;
}

// Whether a list's tail belongs to the same run of cells.
static inline bool bh_continues_run(const struct bh_walker *walker, bh_term tail,
				    const struct bh_place *place)
{
	return bh_is_cons(tail) && !bh_is_shared(walker->marks, place->index) &&
	       bh_min(place->available, walker->words_left) >= 2;
}
