// What is alive of the sampled blocks, by the place that allocated them.
#pragma once

#include "trace/naming.h"

// A sum over samples, each weighted by the inverse of its chance.
struct bh_estimate_sum {
	double bytes, variance, blocks;
	uint64_t sample_count;
};

uint64_t bh_estimate_error_bytes(const struct bh_estimate_sum *sum);

struct bh_leak_site {
	char *place; // JSON
	bool is_native;
	struct bh_estimate_sum live, at_peak;
	double earlier_bytes[2]; // at the two marks
};

struct bh_leaks {
	struct bh_watched_block {
		uint64_t number; // 0 if the slot is free
		uint64_t seen_ns;
		struct bh_estimate_sum weight;
		struct bh_leak_site *site; // NULL until it is worth naming
	} * blocks;
	BH_VEC(struct bh_leak_site *) sites;
	struct bh_map by_place, by_addresses; // the second lasts for one epoch of the naming
	uint64_t epoch;
	size_t kept_count; // of the sites, after the last weeding
	struct bh_estimate_sum live, peak;
	// Times since the start. The marks double, so the older is a quarter to a half of the way.
	uint64_t elapsed_ns, peak_ns, marks_ns[2];
};

void bh_leaks_init(struct bh_leaks *leaks);
void bh_leaks_deinit(struct bh_leaks *leaks);
void bh_leaks_look(struct bh_leaks *leaks, const struct bh_channel *channel,
		   struct bh_naming *naming, uint64_t elapsed_ns, bool is_last);
struct bh_estimate_sum bh_leaks_native(const struct bh_leaks *leaks); // what is alive of that type
// Appends "sampled", the "leak" events and then the "peak" events, each largest first. Returns
// the first, which `events` owns.
json_t *bh_leaks_conclude(struct bh_leaks *leaks, json_t *events);
