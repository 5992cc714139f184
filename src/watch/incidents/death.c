#include "watch/incidents/death.h"

#include "watch/incidents/culprits.h"

#define RECENT_MS 300000
#define LAST_STRAW_RATIO 4

static const struct bh_sample *last_full(const struct bh_incident *incident)
{
	const struct bh_sample *sample = &BH_LAST(incident->run->samples);
	while (sample > incident->onset && !bh_sample_is_full(sample))
		sample--;
	return sample;
}

// What a process has freed stays resident for a while, so the size alone does not tell.
bool bh_still_stands(const struct bh_incident *incident)
{
	if (!incident->onset || incident->fall ||
	    BH_LAST(incident->run->samples).rss_bytes + BH_NOTABLE_RISE <
		    incident->onset->rss_bytes + bh_rise_bytes(incident) / 2)
		return false;
	BH_EACH(grower, incident->growers) {
		if (bh_keeps_growth(grower, last_full(incident)))
			return true;
	}
	return !incident->growers.count && incident->form != BH_NO_RISE;
}

// What was growing at the end counts for more than what had stood for a while, and either for more
// than what had passed. 0 if it has no bearing.
static uint64_t bearing(const struct bh_incident *incident, const struct bh_event *end)
{
	uint64_t bytes = bh_max(bh_rise_bytes(incident),
				incident->growers.count ? incident->growers.at->bytes : 1);
	uint64_t age_ms = bh_less(end->time_ms, incident->active_ms);
	bool is_sure = strcmp(end->cause, "unknown") != 0 || end->has_dump;
	if (age_ms > RECENT_MS && (!is_sure || incident->is_starting))
		return 0;
	if (!bh_still_stands(incident))
		return age_ms <= RECENT_MS ? bytes : 0;
	bool is_last_straw = age_ms <= BH_AFTERMATH_MS && incident->form != BH_LEAK;
	return (uint64_t)1 << 62 | bytes * (is_last_straw ? LAST_STRAW_RATIO : 1);
}

// Of those who grew, one that was still large at the end is the culprit.
static void put_culprit_first(struct bh_incident *incident)
{
	BH_EACH(grower, incident->growers) {
		if (!bh_keeps_growth(grower, last_full(incident)))
			continue;
		struct bh_grower culprit = *grower;
		memmove(incident->growers.at + 1, incident->growers.at,
			(size_t)(grower - incident->growers.at) * sizeof(culprit));
		incident->growers.at[0] = culprit;
		return;
	}
}

// A node that is told to stop exits with 0. One whose status was lost may have done so too, and is
// taken for dead only after a rise.
void bh_place_death(const struct bh_run *run, bh_incident_list *incidents)
{
	const struct bh_event *end = bh_run_end(run);
	if (!end || (!strcmp(end->cause, "exit") && !end->status))
		return;
	struct bh_incident *best = NULL;
	uint64_t most = 1;
	BH_EACH(incident, *incidents) {
		uint64_t its = bearing(incident, end);
		best = its >= most ? incident : best;
		most = bh_max(most, its);
	}
	if (best) {
		best->death = end;
		put_culprit_first(best);
	} else if (strcmp(end->cause, "unknown") != 0 || end->has_dump) {
		BH_PUSH(*incidents, (struct bh_incident){.since_ms = end->time_ms,
							 .run = run,
							 .death = end,
							 .active_ms = end->time_ms,
							 .seconds_left = BH_UNKNOWN});
	}
}
