#include "hooks.h"

#include "witness.h"

// What the VM takes from malloc, its own allocators have already been asked for. And musl's
// calloc passes its request on to malloc.
static bool is_echo(const struct request *request)
{
	return !request->type &&
	       (holds(probe.vm_code, request->caller) || holds(probe.own_code, request->caller) ||
		holds(probe.calloc_code, request->caller));
}

static void describe(const struct request *request, uint64_t interval, struct bh_sighting *sighting)
{
	*sighting = (struct bh_sighting){
		.time_ns = now_ns(),
		.size_bytes = request->size,
		.interval_bytes = interval,
		.type = request->type,
		.allocator = ALLOCATOR_OF(request->type),
		.flags = request->old ? BH_IS_RESIZE : 0,
	};
	witness(sighting);
}

// A slot is claimed before the stacks are read, so a flood costs no more than the tracer takes.
static int claim_event(uint32_t first, uint32_t count)
{
	uint32_t slot = first + atomic_fetch_add(&probe.session->next_event, 1) % count;
	if (atomic_compare_exchange_strong(&probe.channel->event_states[slot],
					   &(uint32_t){BH_SLOT_FREE}, BH_SLOT_BUSY))
		return (int)slot;
	probe.channel->dropped_events++;
	return -1;
}

static void post_event(int slot, const struct bh_sighting *sighting)
{
	probe.channel->events[slot] = *sighting;
	probe.channel->event_states[slot] = BH_SLOT_READY;
	if (atomic_exchange(&probe.channel->is_tracer_asleep, 0))
		ring(&probe.channel->tracer_bell);
}

// Some callers survive a failure and try again, so only the first is held.
void *note_failure(const struct request *request)
{
	if (!request->size || is_echo(request) || !enter())
		return NULL;
	int slot = claim_event(0, BH_FAILURE_SLOTS);
	if (slot >= 0) {
		uint32_t hold_ms = probe.session->order.hold_ms;
		bool is_held = hold_ms && !atomic_exchange(&probe.session->has_held, true);
		struct bh_sighting sighting;
		describe(request, 0, &sighting);
		sighting.flags |= BH_HAS_FAILED | (is_held ? BH_IS_HELD : 0);
		post_event(slot, &sighting);
		if (is_held) {
			wait_while(&probe.channel->is_released, 0, hold_ms * MILLISECOND);
			probe.channel->is_released = 1;
		}
	}
	leave();
	return NULL;
}

void *perform_notable(const struct request *request)
{
	if (!enter())
		return request->perform(request);
	const struct bh_order *order = &probe.session->order;
	uint64_t interval = own_countdown()->left_bytes < 0 ? draw_sample(request->size) : 0;
	bool is_wanted = order->allocators >> ALLOCATOR_OF(request->type) & 1 && !is_echo(request);
	int slot = is_wanted && request->size >= order->min_bytes
			   ? claim_event(BH_FAILURE_SLOTS, BH_EVENT_SLOTS - BH_FAILURE_SLOTS)
			   : -1;
	bool is_sample = is_wanted && interval;
	// First, because resizing a heap moves the stack that lies in it.
	struct bh_sighting sighting;
	if (is_sample || slot >= 0)
		describe(request, slot >= 0 ? 0 : interval, &sighting);
	void *block = request->perform(request);
	sighting.interval_bytes = interval;
	if (block && is_sample)
		keep_sample(block, &sighting);
	if (block && slot >= 0)
		post_event(slot, &sighting);
	else if (slot >= 0)
		probe.channel->event_states[slot] = BH_SLOT_FREE;
	leave();
	return block ? block : note_failure(request);
}
