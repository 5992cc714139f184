#include "watch/incidents/rises.h"

#define NOISE_SHARE 50 // of a rise
#define KNEE_SHARE 10  // the same
#define MOST_STEPS 32
#define MOST_SPLITS 12
#define SHORTEST_LEVEL_MS 1000

double bh_slope(const struct bh_sample *from, const struct bh_sample *to)
{
	return ((double)to->rss_bytes - (double)from->rss_bytes) /
	       (double)bh_max(to->time_ms - from->time_ms, 1);
}

// The sample that lies farthest below a straight rise, or with a `side` of -1 farthest above it; or
// `low` if none is far.
static const struct bh_sample *find_bend(const struct bh_sample *low, const struct bh_sample *high,
					 int side)
{
	const struct bh_sample *bend = low;
	double deepest = (double)bh_less(high->rss_bytes, low->rss_bytes) / KNEE_SHARE;
	for (const struct bh_sample *sample = low; sample < high; sample++) {
		double depth = side * (bh_slope(low, high) - bh_slope(low, sample)) *
			       (double)(sample->time_ms - low->time_ms);
		if (depth > deepest) {
			bend = sample;
			deepest = depth;
		}
	}
	return bend;
}

static const struct bh_sample *find_knee(const struct bh_sample *low, const struct bh_sample *high)
{
	return find_bend(low, high, 1);
}

// A spike after hours of drift begins at the knee. But heaps grow in steps, so the climb before a
// knee is part of it too, unless that is far slower or next to nothing.
const struct bh_sample *bh_find_onset(const struct bh_sample *low, const struct bh_sample *peak)
{
	uint64_t noise = bh_less(peak->rss_bytes, low->rss_bytes) / NOISE_SHARE;
	const struct bh_sample *onset = find_knee(low, peak);
	for (int steps = 0; steps < MOST_STEPS; steps++) {
		const struct bh_sample *earlier = find_knee(low, onset);
		if (onset->rss_bytes <= earlier->rss_bytes + noise ||
		    bh_slope(earlier, onset) * BH_DRIFT_RATIO < bh_slope(onset, peak))
			break;
		onset = earlier;
	}
	// A level stretch that is short beside the rise makes no knee.
	uint64_t level =
		onset->rss_bytes + bh_less(peak->rss_bytes, onset->rss_bytes) / NOISE_SHARE;
	while (onset + 1 < peak && onset[1].rss_bytes <= level &&
	       bh_slope(onset, onset + 1) * BH_DRIFT_RATIO < bh_slope(onset, peak))
		onset++;
	return onset;
}

// Where a rise levels off before it goes on, or NULL.
static const struct bh_sample *find_shoulder(const struct bh_sample *onset,
					     const struct bh_sample *peak)
{
	const struct bh_sample *shoulder = find_bend(onset, peak, -1);
	const struct bh_sample *knee = find_knee(shoulder, peak);
	const struct bh_sample *end = knee == shoulder ? peak : knee;
	return shoulder > onset && end->time_ms >= shoulder->time_ms + SHORTEST_LEVEL_MS &&
			       bh_slope(shoulder, end) * BH_DRIFT_RATIO < bh_slope(onset, shoulder)
		       ? shoulder
		       : NULL;
}

static const struct bh_sample *find_peak(const struct bh_sample *low, const struct bh_sample *top)
{
	uint64_t noise = bh_less(top->rss_bytes, low->rss_bytes) / NOISE_SHARE;
	while (low->rss_bytes < top->rss_bytes - noise)
		low++;
	return low;
}

void bh_set_top(struct bh_incident *rise, const struct bh_sample *top)
{
	rise->top = top;
	rise->peak = find_peak(rise->onset, top);
	rise->active_ms = bh_max(rise->active_ms, rise->peak->time_ms);
	rise->form = rise->peak->time_ms - rise->onset->time_ms > BH_LONGEST_SPIKE_MS ? BH_SLOW_RISE
										      : BH_SPIKE;
}

static struct bh_incident make_rise(const struct bh_run *run, const struct bh_sample *low,
				    const struct bh_sample *top)
{
	struct bh_incident rise = {.run = run,
				   .onset = bh_find_onset(low, find_peak(low, top)),
				   .seconds_left = BH_UNKNOWN};
	rise.since_ms = rise.onset->time_ms;
	bh_set_top(&rise, top);
	return rise;
}

static struct bh_incident find_largest(const struct bh_run *run, const struct bh_sample *first,
				       const struct bh_sample *last)
{
	const struct bh_sample *low = first;
	const struct bh_sample *foot = first;
	const struct bh_sample *top = first;
	for (const struct bh_sample *sample = first; sample <= last; sample++) {
		low = sample->rss_bytes <= low->rss_bytes ? sample : low;
		if (sample->rss_bytes - low->rss_bytes > top->rss_bytes - foot->rss_bytes) {
			foot = low;
			top = sample;
		}
	}
	return make_rise(run, foot, top);
}

struct bh_incident bh_find_largest_rise(const struct bh_run *run)
{
	return find_largest(run, run->samples.at, &BH_LAST(run->samples));
}

// NOLINTNEXTLINE(misc-no-recursion): at most MOST_SPLITS deep
static void split(const struct bh_run *run, const struct bh_sample *first,
		  const struct bh_sample *last, unsigned depth, bh_incident_list *climbs)
{
	struct bh_incident rise = find_largest(run, first, last);
	if (bh_rise_bytes(&rise) < BH_NOTABLE_RISE)
		return;
	const struct bh_sample *shoulder = find_shoulder(rise.onset, rise.peak);
	if (depth < MOST_SPLITS)
		split(run, first, shoulder ? shoulder : rise.onset, depth + 1, climbs);
	if (depth < MOST_SPLITS && shoulder)
		split(run, shoulder, last, depth + 1, climbs);
	else
		BH_PUSH(*climbs, rise);
}

void bh_find_climbs(const struct bh_run *run, bh_incident_list *climbs)
{
	const struct bh_sample *low = run->samples.at;
	const struct bh_sample *top = low;
	BH_EACH(sample, run->samples) {
		uint64_t rise = top->rss_bytes - low->rss_bytes;
		if (sample->rss_bytes > top->rss_bytes) {
			top = sample;
		} else if (sample->rss_bytes <= low->rss_bytes ||
			   top->rss_bytes - sample->rss_bytes >
				   bh_max(BH_NOTABLE_RISE, bh_min(rise / 2, BH_LARGE_RISE))) {
			split(run, low, top, 0, climbs);
			low = top = sample;
		}
	}
	split(run, low, top, 0, climbs);
}
