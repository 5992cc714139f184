#include "watch/incidents/leak.h"

#include "analysis/diagnosis/growth/trend.h"
#include "watch/incidents/rises.h"

#define MOST_FLOORS 10
#define LEAST_STEPS 4   // up, from one floor to the next
#define RECENT_SHARE 10 // of the rise, that its last third has to have
#define PACE_RATIO 2
// A rise that is not large counts if it is this share of the node, and has gone on for so long.
#define SMALL_SHARE 50
#define LONG_MS (3600 * (uint64_t)1000)
#define FAR_SECONDS (3650.0 * 86400)

// The lowest sample of each of some stretches of one length. A stretch with no sample has none.
struct floors {
	const struct bh_sample *at[MOST_FLOORS];
	size_t count;
	uint64_t width_ms;
};

static struct floors find_floors(const struct bh_run *run, uint64_t span_ms, size_t most)
{
	uint64_t start_ms = BH_LAST(run->samples).time_ms - span_ms;
	struct floors floors = {.width_ms = span_ms / most + 1};
	uint64_t stretch = UINT64_MAX;
	BH_EACH(sample, run->samples) {
		if (sample->time_ms < start_ms)
			continue;
		if (!floors.count || (sample->time_ms - start_ms) / floors.width_ms != stretch)
			floors.at[floors.count++] = sample;
		else if (sample->rss_bytes < floors.at[floors.count - 1]->rss_bytes)
			floors.at[floors.count - 1] = sample;
		stretch = (sample->time_ms - start_ms) / floors.width_ms;
	}
	return floors;
}

// Two spikes that stayed raise the floor too, and so does a cache until it is full.
static bool keeps_rising(const struct floors *floors)
{
	struct bh_point values[MOST_FLOORS] = {0};
	uint64_t last = floors->at[floors->count - 1]->rss_bytes;
	uint64_t rise = bh_less(last, floors->at[0]->rss_bytes);
	size_t step_count = 0;
	for (size_t i = 0; i < floors->count; i++) {
		values[i] =
			(struct bh_point){(floors->at[i]->time_ms - floors->at[0]->time_ms) * BH_MS,
					  floors->at[i]->rss_bytes};
		uint64_t step = i ? bh_less(values[i].value, values[i - 1].value) : 0;
		if (step > rise / 2)
			return false;
		step_count += step > rise / SMALL_SHARE;
	}
	uint64_t recent = bh_less(last, values[floors->count - 1 - floors->count / 3].value);
	return step_count >= LEAST_STEPS && recent * RECENT_SHARE >= rise &&
	       bh_trend_of(&(bh_points){.at = values, .count = floors->count}).course == BH_RISES;
}

// A day's traffic rises all morning. It is no leak if the floor has been as high before.
static bool was_as_high(const struct bh_run *run, const struct floors *floors)
{
	uint64_t half = (floors->at[0]->rss_bytes + floors->at[floors->count - 1]->rss_bytes) / 2;
	const struct bh_sample *low = run->samples.at;
	for (const struct bh_sample *sample = low; sample < floors->at[0]; sample++) {
		if (sample->rss_bytes < half || low->rss_bytes < half)
			low = sample;
		else if (sample->time_ms - low->time_ms >= floors->width_ms)
			return true;
	}
	return false;
}

// The lowest sample of the last stretch is near its start. This is the latest that is as near to
// the floor's line.
static const struct bh_sample *find_latest_floor(const struct bh_run *run,
						 const struct floors *floors)
{
	const struct bh_sample *last = floors->at[floors->count - 1];
	double slope = bh_slope(floors->at[floors->count - 1 - floors->count / 3], last);
	const struct bh_sample *sample = &BH_LAST(run->samples);
	while (sample > last && bh_slope(last, sample) > slope * 1.25)
		sample--;
	return sample;
}

static bool make_leak(const struct bh_run *run, const struct floors *floors,
		      struct bh_incident *leak)
{
	const struct bh_sample *top = find_latest_floor(run, floors);
	const struct bh_sample *onset = bh_find_onset(floors->at[0], top);
	double whole = bh_slope(onset, top);
	double recent = bh_slope(floors->at[floors->count / 2], top);
	bool has_changed =
		recent > 0 && (recent > whole * PACE_RATIO || recent * PACE_RATIO < whole);
	*leak = (struct bh_incident){.since_ms = onset->time_ms,
				     .run = run,
				     .form = BH_LEAK,
				     .onset = onset,
				     .peak = top,
				     .top = top,
				     .active_ms = BH_LAST(run->samples).time_ms,
				     .bytes_per_second = (has_changed ? recent : whole) * 1000,
				     .has_changed_pace = has_changed,
				     .seconds_left = BH_UNKNOWN};
	uint64_t lasted_ms = top->time_ms - onset->time_ms;
	if (bh_is_large_rise(leak))
		return lasted_ms > BH_LONGEST_SPIKE_MS;
	return lasted_ms >= LONG_MS &&
	       bh_rise_bytes(leak) >= bh_max(BH_NOTABLE_RISE, onset->rss_bytes / SMALL_SHARE);
}

// It may have begun at any time, and a long cycle needs long stretches.
bool bh_find_leak(const struct bh_run *run, struct bh_incident *leak)
{
	for (uint64_t span_ms = BH_LAST(run->samples).time_ms - run->samples.at->time_ms;
	     span_ms > BH_LONGEST_SPIKE_MS; span_ms = span_ms / 3 * 2) {
		for (size_t most = MOST_FLOORS; most > LEAST_STEPS; most /= 2) {
			struct floors floors = find_floors(run, span_ms, most);
			if (floors.count > LEAST_STEPS && keeps_rising(&floors) &&
			    !was_as_high(run, &floors) && make_leak(run, &floors, leak))
				return true;
		}
	}
	return false;
}

void bh_foresee(struct bh_incident *leak)
{
	if (!leak->after || leak->after->room_bytes == BH_UNKNOWN)
		return;
	double seconds = (double)leak->after->room_bytes / leak->bytes_per_second;
	if (seconds < FAR_SECONDS)
		leak->seconds_left =
			bh_less((uint64_t)seconds, (leak->active_ms - leak->after->time_ms) / 1000);
}
