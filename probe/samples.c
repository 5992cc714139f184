#include "samples.h"

#include <string.h>

#define SHORTEST_INTERVAL ((uint64_t)16 << 10)
#define MOST_DOUBLINGS 18
#define SAMPLES_PER_DOUBLING 1024 // that are alive: the table is full at a terabyte
// Each sample puts its thread in debt by this time, and debt lengthens the distance. So a burst is
// sampled closely, and no thread goes on taking more than one sample in that time.
#define SAMPLE_PRICE (4 * MILLISECOND)
#define DEBT_PER_DOUBLING (192 * SAMPLE_PRICE)

static uint64_t fitting_interval(const struct countdown *countdown, uint64_t now)
{
	uint64_t paid_ns = countdown->paid_ns;
	uint64_t for_pace = paid_ns > now ? (paid_ns - now) / DEBT_PER_DOUBLING : 0;
	uint64_t for_room = probe.session->sample_count / SAMPLES_PER_DOUBLING;
	uint64_t doublings = for_pace > for_room ? for_pace : for_room;
	return SHORTEST_INTERVAL << (doublings < MOST_DOUBLINGS ? doublings : MOST_DOUBLINGS);
}

// -ln(u) for a uniform u, from its exponent and the series of atanh for what remains.
static double draw_exponential(struct countdown *countdown)
{
	countdown->random += 0x9e3779b97f4a7c15U;
	__uint128_t mixed =
		(__uint128_t)countdown->random * (countdown->random ^ 0xd1b54a32d192ed03U);
	uint64_t bits = ((uint64_t)mixed ^ (uint64_t)(mixed >> 64)) | 1;
	int zeros = __builtin_clzll(bits);
	double rest = (double)(int64_t)(bits << zeros >> 11) * 0x1p-53;
	double x = (1 - rest) / (1 + rest);
	return zeros * 0.6931471805599453 +
	       2 * x * (1 + x * x * (1. / 3 + x * x * (1. / 5 + x * x / 7)));
}

static void restart(struct countdown *countdown, uint64_t now)
{
	uint64_t interval = fitting_interval(countdown, now);
	countdown->interval_bytes = interval;
	countdown->left_bytes = (int64_t)(draw_exponential(countdown) * (double)(int64_t)interval);
}

uint64_t draw_sample(size_t size)
{
	struct countdown *countdown = own_countdown();
	if (!probe.session->order.wants_samples) {
		countdown->left_bytes = INT64_MAX;
		return 0;
	}
	uint64_t now = now_ns();
	if (!countdown->interval_bytes) {
		countdown->random ^= now;
		restart(countdown, now);
		if (!runs_out(size))
			return 0;
	}
	uint64_t interval = countdown->interval_bytes;
	countdown->paid_ns = (countdown->paid_ns > now ? countdown->paid_ns : now) + SAMPLE_PRICE;
	restart(countdown, now);
	return interval;
}

// The distribution has no memory, so a countdown may be given up at any time. If its thread writes
// at the same instant, one sample is lost.
void relax_countdowns(void)
{
	uint64_t now = now_ns();
	for (size_t i = 0; i < COUNT(probe.session->countdowns); i++) {
		struct countdown *countdown = &probe.session->countdowns[i];
		if (countdown->interval_bytes > 2 * fitting_interval(countdown, now)) {
			countdown->interval_bytes = 0;
			countdown->left_bytes = 0;
		}
	}
}

// Only the thread that has a block adds or removes its address, so the two cannot race.
void keep_sample(const void *block, const struct bh_sighting *sighting)
{
	struct session *session = probe.session;
	forget_sample(block); // it was freed where no hook saw it
	uint64_t home = spread((uintptr_t)block, HOME_BITS);
	int slot = claim_bit(session->busy_slots, COUNT(session->busy_slots));
	for (uint64_t at = home; slot >= 0 && at < home + HOME_REACH; at++) {
		if (!atomic_compare_exchange_strong(&session->blocks[at], &(uint64_t){0},
						    (uintptr_t)block))
			continue;
		session->block_slots[at] = (uint16_t)slot;
		session->homed[home]++;
		session->sample_count++;
		probe.channel->samples[slot] = *sighting;
		probe.channel->sample_numbers[slot] = ++session->last_sample;
		return;
	}
	if (slot >= 0)
		release_bit(session->busy_slots, slot);
	probe.channel->dropped_samples++;
}

void search_samples(const void *block)
{
	struct session *session = probe.session;
	uint64_t home = spread((uintptr_t)block, HOME_BITS);
	for (uint64_t at = home; block && at < home + HOME_REACH; at++) {
		if (session->blocks[at] != (uintptr_t)block || !enter())
			continue;
		uint16_t slot = session->block_slots[at];
		// A whole order may have come and gone since the first look.
		if (atomic_compare_exchange_strong(&session->blocks[at],
						   &(uint64_t){(uintptr_t)block}, 0)) {
			probe.channel->sample_numbers[slot] = 0;
			session->homed[home]--;
			session->sample_count--;
			release_bit(session->busy_slots, slot);
		}
		leave();
		return;
	}
}
