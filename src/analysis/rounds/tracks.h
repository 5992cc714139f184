// Everything in a node that can leak, measured in each of a few readings of one run.
#pragma once

#include "analysis/diagnosis/verdict.h"

#define BH_MOST_READINGS 8

enum bh_quantity {
	// Of a group of like processes. All but the first are tracked for each member too.
	BH_OF_MEMBERS,
	BH_OF_DATA,
	BH_OF_MESSAGES,
	BH_OF_MONITORS,
	BH_OF_ALIASES,
	// Of the tables with like names
	BH_OF_LIKE_TABLES,
	BH_OF_ROWS,
	BH_OF_ROW_DATA,
	// Of the rest
	BH_OF_PENDING_TIMERS,
	BH_OF_OPEN_PORTS,
	BH_OF_TERM_KEYS,
	BH_OF_TERM_DATA,
	BH_OF_ATOM_NAMES,
	BH_OF_LOADED_MODULES,
};

// One quantity of one subject in one reading.
struct bh_amount {
	uint64_t value; // a count, or bytes for the data; BH_UNKNOWN if it could not be read
	uint64_t bytes;
	uint64_t pinned_bytes; // of those, the unused parts of binaries
	bool is_seen;
};

struct bh_track {
	enum bh_quantity quantity;
	uint64_t subject; // the key of a group, of like tables or of a row of a store
	bh_term pid;      // if it is of one member of the group
	size_t index;     // in the latest reading that has it, of the largest row of the subject
	struct bh_amount levels[BH_MOST_READINGS];
};

struct bh_tracks {
	BH_VEC(struct bh_track) all;
	struct bh_map index;
	size_t reading_count;
	uint64_t unread_count;          // processes and stores, over all readings
	bool is_unread[BH_OWNER_KINDS]; // in any reading
};

void bh_tracks_add(struct bh_tracks *tracks, const struct bh_reading *reading); // the next one
void bh_tracks_deinit(struct bh_tracks *tracks);

// Whether it rose, from each reading to the next, by as much as counts for a leak.
bool bh_track_leaks(const struct bh_tracks *tracks, const struct bh_track *track,
		    uint64_t call_count);
// Takes each process that leaks by itself out of the sums of its group.
void bh_tracks_set_apart(struct bh_tracks *tracks, uint64_t call_count);

static inline bool bh_is_in_bytes(enum bh_quantity quantity)
{
	return quantity == BH_OF_DATA || quantity == BH_OF_ROW_DATA || quantity == BH_OF_TERM_DATA;
}
