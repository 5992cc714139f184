#include "trace/leaks.h"

#include "trace/fields.h"

#include <math.h>
#include <xxhash.h>

#define NAMING_AGE (200 * BH_MS) // most blocks die before that, and need no name
#define FIRST_MARK (200 * BH_MS)
#define FEWEST_WEEDED 1024
#define DEVIATIONS 4.0
#define LARGEST_BLOCK ((uint64_t)1 << 47)

void bh_leaks_init(struct bh_leaks *leaks)
{
	*leaks = (struct bh_leaks){.blocks = bh_alloc(BH_SAMPLE_SLOTS, sizeof(*leaks->blocks))};
}

static void destroy_site(struct bh_leak_site *site)
{
	free(site->place);
	free(site);
}

void bh_leaks_deinit(struct bh_leaks *leaks)
{
	BH_EACH(site, leaks->sites)
		destroy_site(*site);
	free(leaks->sites.at);
	free(leaks->blocks);
	bh_map_deinit(&leaks->by_place);
	bh_map_deinit(&leaks->by_addresses);
	*leaks = (struct bh_leaks){0};
}

static void add(struct bh_estimate_sum *sum, const struct bh_estimate_sum *part)
{
	sum->bytes += part->bytes;
	sum->variance += part->variance;
	sum->blocks += part->blocks;
	sum->sample_count += part->sample_count;
}

// The wider half of a score interval, which holds for a few samples too. The variance over the
// bytes is what one more sample would have stood for; it is 0 for blocks so large that none is
// missed.
uint64_t bh_estimate_error_bytes(const struct bh_estimate_sum *sum)
{
	double half = sum->bytes > 0 ? DEVIATIONS * sum->variance / sum->bytes / 2 : 0;
	return (uint64_t)ceil(DEVIATIONS * (half + sqrt(sum->variance + half * half)));
}

// False if the block was freed meanwhile.
static bool copy_sample(const struct bh_channel *channel, size_t slot, uint64_t number,
			struct bh_sighting *sighting)
{
	*sighting = channel->samples[slot];
	atomic_thread_fence(memory_order_acquire);
	return channel->sample_numbers[slot] == number &&
	       sighting->size_bytes - 1 < LARGEST_BLOCK &&
	       sighting->interval_bytes - 1 < LARGEST_BLOCK;
}

static struct bh_estimate_sum weigh(const struct bh_sighting *sighting)
{
	double chance = -expm1(-(double)sighting->size_bytes / (double)sighting->interval_bytes);
	double bytes = (double)sighting->size_bytes / chance;
	return (struct bh_estimate_sum){.bytes = bytes,
					.variance = bytes * bytes * (1 - chance),
					.blocks = 1 / chance,
					.sample_count = 1};
}

static struct bh_leak_site *find_site(struct bh_leaks *leaks, struct bh_naming *naming,
				      struct bh_sighting sighting)
{
	sighting.time_ns = sighting.size_bytes = sighting.interval_bytes = sighting.process =
		sighting.pid = 0;
	uint64_t key = XXH3_64bits(&sighting, sizeof(sighting));
	struct bh_leak_site *site = bh_map_pointer(&leaks->by_addresses, key);
	if (site)
		return site;
	json_auto_t *event = json_object();
	bh_name_place(naming, &sighting, event);
	BH_AUTO_FREE char *place = json_dumps(event, JSON_COMPACT);
	if (!place)
		bh_out_of_memory(0);
	site = bh_map_pointer(&leaks->by_place, bh_text_key(place));
	if (!site) {
		site = bh_alloc(1, sizeof(*site));
		site->place = bh_format("%s", place);
		site->is_native = bh_bytes_are(bh_traced_text(event, "type"), "native");
		BH_PUSH(leaks->sites, site);
		*bh_map_at(&leaks->by_place, bh_text_key(place)) = (uintptr_t)site;
	}
	*bh_map_at(&leaks->by_addresses, key) = (uintptr_t)site;
	return site;
}

// Sites that hold nothing, and are not needed for the peak or for growth, are dropped.
static void weed(struct bh_leaks *leaks)
{
	bh_map_deinit(&leaks->by_place);
	bh_map_deinit(&leaks->by_addresses);
	leaks->kept_count = 0;
	BH_EACH(at, leaks->sites) {
		struct bh_leak_site *site = *at;
		if (!site->live.sample_count && !site->at_peak.sample_count &&
		    !site->earlier_bytes[0] && !site->earlier_bytes[1]) {
			destroy_site(site);
			continue;
		}
		leaks->sites.at[leaks->kept_count++] = site;
		*bh_map_at(&leaks->by_place, bh_text_key(site->place)) = (uintptr_t)site;
	}
	leaks->sites.count = leaks->kept_count;
}

static void follow_slots(struct bh_leaks *leaks, const struct bh_channel *channel)
{
	leaks->live = (struct bh_estimate_sum){0};
	for (size_t slot = 0; slot < BH_SAMPLE_SLOTS; slot++) {
		struct bh_watched_block *block = &leaks->blocks[slot];
		uint64_t number = channel->sample_numbers[slot];
		struct bh_sighting sighting;
		if (number != block->number)
			*block = number && copy_sample(channel, slot, number, &sighting)
					 ? (struct bh_watched_block){.number = number,
								     .seen_ns = leaks->elapsed_ns,
								     .weight = weigh(&sighting)}
					 : (struct bh_watched_block){0};
		if (block->number)
			add(&leaks->live, &block->weight);
	}
}

static void share_out(struct bh_leaks *leaks, const struct bh_channel *channel,
		      struct bh_naming *naming, bool names_all)
{
	BH_EACH(site, leaks->sites)
		(*site)->live = (struct bh_estimate_sum){0};
	leaks->live = (struct bh_estimate_sum){0};
	for (size_t slot = 0; slot < BH_SAMPLE_SLOTS; slot++) {
		struct bh_watched_block *block = &leaks->blocks[slot];
		struct bh_sighting sighting;
		if (block->number && !block->site &&
		    (names_all || leaks->elapsed_ns >= block->seen_ns + NAMING_AGE) &&
		    copy_sample(channel, slot, block->number, &sighting))
			block->site = find_site(leaks, naming, sighting);
		if (block->site) {
			add(&block->site->live, &block->weight);
			add(&leaks->live, &block->weight);
		}
	}
}

void bh_leaks_look(struct bh_leaks *leaks, const struct bh_channel *channel,
		   struct bh_naming *naming, uint64_t elapsed_ns, bool is_last)
{
	if (leaks->epoch != naming->epoch)
		bh_map_deinit(&leaks->by_addresses);
	leaks->epoch = naming->epoch;
	leaks->elapsed_ns = elapsed_ns;
	follow_slots(leaks, channel);
	bool is_mark = !is_last && elapsed_ns >= bh_max(2 * leaks->marks_ns[1], FIRST_MARK);
	share_out(leaks, channel, naming,
		  is_last || is_mark || leaks->live.bytes > leaks->peak.bytes);
	if (leaks->live.bytes > leaks->peak.bytes) {
		leaks->peak = leaks->live;
		leaks->peak_ns = elapsed_ns;
		BH_EACH(site, leaks->sites)
			(*site)->at_peak = (*site)->live;
	}
	if (is_mark) {
		leaks->marks_ns[0] = leaks->marks_ns[1];
		leaks->marks_ns[1] = elapsed_ns;
		BH_EACH(site, leaks->sites) {
			(*site)->earlier_bytes[0] = (*site)->earlier_bytes[1];
			(*site)->earlier_bytes[1] = (*site)->live.bytes;
		}
	}
	if (leaks->sites.count > bh_max(2 * leaks->kept_count, FEWEST_WEEDED))
		weed(leaks);
}

struct bh_estimate_sum bh_leaks_native(const struct bh_leaks *leaks)
{
	struct bh_estimate_sum sum = {0};
	BH_EACH(site, leaks->sites) {
		if ((*site)->is_native)
			add(&sum, &(*site)->live);
	}
	return sum;
}

static int compare_sites(const void *a, const void *b, void *is_peak)
{
	const struct bh_leak_site *one = *(struct bh_leak_site *const *)a;
	const struct bh_leak_site *other = *(struct bh_leak_site *const *)b;
	return *(bool *)is_peak
		       ? bh_order((uint64_t)other->at_peak.bytes, (uint64_t)one->at_peak.bytes)
		       : bh_order((uint64_t)other->live.bytes, (uint64_t)one->live.bytes);
}

static void add_rows(struct bh_leaks *leaks, bool is_peak, json_t *events)
{
	if (leaks->sites.count)
		qsort_r(leaks->sites.at, leaks->sites.count, sizeof(void *), compare_sites,
			&is_peak);
	double seconds = (double)bh_max(leaks->elapsed_ns - leaks->marks_ns[0], 1) / BH_SECOND;
	BH_EACH(at, leaks->sites) {
		const struct bh_leak_site *site = *at;
		const struct bh_estimate_sum *sum = is_peak ? &site->at_peak : &site->live;
		if (!sum->sample_count)
			continue;
		json_t *event = json_pack(
			"{s:s, s:I, s:I, s:I, s:I}", "event", is_peak ? "peak" : "leak",
			"live_bytes", llround(sum->bytes), "error_bytes",
			(json_int_t)bh_estimate_error_bytes(sum), "block_count",
			llround(sum->blocks), "sample_count", (json_int_t)sum->sample_count);
		if (!is_peak)
			json_object_set_new(
				event, "growth_bytes_per_second",
				json_integer(
					llround((sum->bytes - site->earlier_bytes[0]) / seconds)));
		json_object_update_new(event, json_loads(site->place, JSON_ALLOW_NUL, NULL));
		json_array_append_new(events, event);
	}
}

json_t *bh_leaks_conclude(struct bh_leaks *leaks, json_t *events)
{
	json_t *sampled =
		json_pack("{s:s, s:I, s:I, s:I, s:I, s:I, s:I}", "event", "sampled", "live_bytes",
			  llround(leaks->live.bytes), "error_bytes",
			  (json_int_t)bh_estimate_error_bytes(&leaks->live), "peak_bytes",
			  llround(leaks->peak.bytes), "peak_error_bytes",
			  (json_int_t)bh_estimate_error_bytes(&leaks->peak), "peak_time_ms",
			  (json_int_t)(leaks->peak_ns / BH_MS), "growth_over_ms",
			  (json_int_t)((leaks->elapsed_ns - leaks->marks_ns[0]) / BH_MS));
	json_array_append_new(events, sampled);
	add_rows(leaks, false, events);
	add_rows(leaks, true, events);
	return sampled;
}
