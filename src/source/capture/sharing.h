// One budget for all the beamheaps that read a node: one holds its threads at a time, and each
// waits out the rest that another's hold has earned the node.
#pragma once

#include "os/turn.h"
#include "source/capture/pause_budget.h"

// Anyone in the node's namespace can make a claim, so none is waited for without end.
#define BH_LONGEST_TURN_WAIT (20 * BH_SECOND)

struct bh_sharing {
	struct bh_turn turn; // set its target and zero the rest
	bool has_turn;
	uint64_t renewed_ns;
	uint64_t free_ns[BH_FREEZE + 1]; // until when others are known to be in the way
	bool has_met_others;
	uint64_t asked_ns;              // when they last were, or 0 if they have not been since
	uint64_t waiting_ns, waited_ns; // for them: since our last hold, and in all
	uint64_t unexplained_count;     // of refusals in a row
	bool has_given_up;              // on taking turns
};

void bh_sharing_deinit(struct bh_sharing *sharing);

// Whether the others leave room for such a hold now. Ask when our own budget does.
bool bh_sharing_allows(struct bh_sharing *sharing, enum bh_pause_kind kind);
bool bh_sharing_take_turn(struct bh_sharing *sharing,
			  enum bh_pause_kind kind);    // false if another came first
void bh_sharing_keep_turn(struct bh_sharing *sharing); // at least once a second
// For a hold that has just ended.
void bh_sharing_claim_rest(struct bh_sharing *sharing, enum bh_pause_kind kind, uint64_t rest_ns);
void bh_sharing_end_turn(struct bh_sharing *sharing);
// The kernel has refused us a thread. True if a beamheap that made no claim has it, and is to be
// waited for.
bool bh_sharing_gives_way(struct bh_sharing *sharing, enum bh_pause_kind kind);
