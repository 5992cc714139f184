#include "source/capture/sharing.h"

#include "base/clock.h"
#include "base/map.h"
#include "os/live.h"

#define LEASE (2 * BH_SECOND) // for so long, a beamheap that is suspended is in the way
#define RENEWAL_INTERVAL (100 * BH_MS)
#define COURTESY (5 * BH_MS)          // after our turn, for one that was waiting to take its own
#define LONGEST_ABSENCE (100 * BH_MS) // between two questions of one wait
#define BACK_OFF (4 * BH_MS)
#define MOST_UNEXPLAINED 3 // refusals in a row, with no tracer to be seen any more

void bh_sharing_deinit(struct bh_sharing *sharing)
{
	bh_turn_deinit(&sharing->turn);
}

static enum bh_claim_kind rest_from(enum bh_pause_kind kind)
{
	return kind == BH_PARK ? BH_RESTING_FROM_PARK : BH_RESTING_FROM_STOP;
}

// A rest is remembered, since its claim goes when the other exits. A freeze is asked for by name,
// and waits for none.
static bool is_in_the_way(struct bh_sharing *sharing, enum bh_pause_kind kind)
{
	// A rest is claimed before the hold is released, so in this order neither can be missed.
	bool is_held = !sharing->has_turn && bh_turn_others_ns(&sharing->turn, BH_HOLDING);
	uint64_t rest_ns =
		kind == BH_FREEZE ? 0 : bh_turn_others_ns(&sharing->turn, rest_from(kind));
	if (rest_ns)
		sharing->free_ns[kind] = bh_max(sharing->free_ns[kind], bh_now_ns() + rest_ns);
	return is_held || bh_now_ns() < sharing->free_ns[kind];
}

bool bh_sharing_allows(struct bh_sharing *sharing, enum bh_pause_kind kind)
{
	if (sharing->has_given_up || !is_in_the_way(sharing, kind)) {
		sharing->asked_ns = 0;
		return true;
	}
	uint64_t now = bh_now_ns();
	uint64_t step_ns = sharing->asked_ns ? bh_min(now - sharing->asked_ns, LONGEST_ABSENCE) : 0;
	sharing->asked_ns = now;
	sharing->has_met_others = true;
	sharing->waited_ns += step_ns;
	sharing->waiting_ns += step_ns;
	sharing->has_given_up = sharing->waiting_ns > BH_LONGEST_TURN_WAIT;
	return sharing->has_given_up;
}

// Two that met would meet again if they waited equally long.
static void back_off(struct bh_sharing *sharing, enum bh_pause_kind kind)
{
	uint64_t now = bh_now_ns();
	sharing->free_ns[kind] =
		bh_max(sharing->free_ns[kind], now + BACK_OFF + bh_mix(0, now) % BACK_OFF);
}

// Each claims first and looks then, so of two that come at once at least one sees the other.
bool bh_sharing_take_turn(struct bh_sharing *sharing, enum bh_pause_kind kind)
{
	if (sharing->has_turn)
		return true;
	sharing->renewed_ns = bh_now_ns();
	bh_turn_claim(&sharing->turn, BH_HOLDING, LEASE);
	if (!sharing->has_given_up && is_in_the_way(sharing, kind)) {
		bh_turn_release(&sharing->turn, BH_HOLDING);
		back_off(sharing, kind);
		return false;
	}
	sharing->has_turn = true;
	return true;
}

void bh_sharing_keep_turn(struct bh_sharing *sharing)
{
	if (!sharing->has_turn || bh_now_ns() < sharing->renewed_ns + RENEWAL_INTERVAL)
		return;
	sharing->renewed_ns = bh_now_ns();
	bh_turn_claim(&sharing->turn, BH_HOLDING, LEASE);
}

void bh_sharing_claim_rest(struct bh_sharing *sharing, enum bh_pause_kind kind, uint64_t rest_ns)
{
	sharing->waiting_ns = sharing->unexplained_count = 0;
	bh_turn_release(&sharing->turn, rest_from(kind));
	bh_turn_claim(&sharing->turn, rest_from(kind), rest_ns);
	if (sharing->has_met_others)
		sharing->free_ns[kind] =
			bh_max(sharing->free_ns[kind], bh_now_ns() + rest_ns + COURTESY);
}

void bh_sharing_end_turn(struct bh_sharing *sharing)
{
	bh_turn_release(&sharing->turn, BH_HOLDING);
	sharing->has_turn = false;
}

bool bh_sharing_gives_way(struct bh_sharing *sharing, enum bh_pause_kind kind)
{
	enum bh_tracer tracer = bh_find_tracer(sharing->turn.target);
	sharing->unexplained_count = tracer == BH_NO_TRACER ? sharing->unexplained_count + 1 : 0;
	if (sharing->has_given_up || tracer == BH_OTHER_TRACER ||
	    sharing->unexplained_count > MOST_UNEXPLAINED)
		return false;
	back_off(sharing, kind);
	return true;
}
