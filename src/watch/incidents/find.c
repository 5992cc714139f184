#include "watch/incidents/find.h"

#include "watch/incidents/culprits.h"
#include "watch/incidents/death.h"
#include "watch/incidents/leak.h"
#include "watch/incidents/rises.h"

#define LONGEST_REST_MS 60000 // of one process, within one rise
#define SAVING_MS 300000      // after which no more is saved of an incident
#define FARTHEST_FALL 1024    // samples

struct finder {
	const struct bh_run *run;
	struct bh_node *node;
	bh_incident_list found; // by `since_ms`
};

static bool is_trigger(const struct bh_event *event)
{
	return !strcmp(event->kind, "trigger");
}

static size_t count_events_before(const struct bh_run *run, uint64_t time_ms)
{
	return time_ms ? BH_COUNT_UP_TO(run->events, time_ms - 1) : 0;
}

// Other incidents may come and go within such a one.
static bool is_long(const struct bh_incident *incident)
{
	return incident->form == BH_SLOW_RISE || incident->form == BH_LEAK;
}

static void weigh(struct finder *finder, struct bh_incident *incident, uint64_t next_ms)
{
	bh_find_growers(incident, finder->node,
			bh_max(incident->top->time_ms,
			       bh_min(incident->active_ms + BH_AFTERMATH_MS, next_ms)));
}

static void weigh_all(struct finder *finder, bh_incident_list *list)
{
	BH_EACH(incident, *list)
		weigh(finder, incident,
		      incident < &BH_LAST(*list) && !is_long(incident) ? incident[1].since_ms
								       : UINT64_MAX);
}

static bool is_drift_beside(const struct bh_incident *slow, const struct bh_incident *fast)
{
	return slow->peak->time_ms > slow->onset->time_ms + BH_AFTERMATH_MS &&
	       bh_slope(slow->onset, slow->peak) * BH_DRIFT_RATIO <
		       bh_slope(fast->onset, fast->peak);
}

static bool has_grown(const struct bh_incident *incident, const struct bh_grower *grower)
{
	BH_EACH(known, incident->growers) {
		if (grower->process ? known->process && known->process->pid == grower->process->pid
				    : known->table && known->table->id == grower->table->id)
			return true;
	}
	return false;
}

// A heap grows in steps, and dips at each collection. `last` is the latest piece of the rise.
static bool continues(const struct bh_incident *rise, const struct bh_incident *last,
		      const struct bh_incident *next)
{
	uint64_t gap_ms = bh_less(next->onset->time_ms, last->peak->time_ms);
	if (next->onset->rss_bytes < rise->onset->rss_bytes + bh_rise_bytes(rise) / 8 ||
	    is_drift_beside(last, next) || is_drift_beside(next, last))
		return false;
	if (next->growers.count && rise->growers.count)
		return gap_ms <= LONGEST_REST_MS &&
		       (has_grown(rise, next->growers.at) || has_grown(last, next->growers.at));
	return gap_ms <= BH_AFTERMATH_MS && next->top->rss_bytes > rise->top->rss_bytes;
}

static void find_rises(struct finder *finder)
{
	bh_incident_list climbs = {0};
	bh_find_climbs(finder->run, &climbs);
	weigh_all(finder, &climbs);
	BH_EACH(climb, climbs) {
		struct bh_incident *rise = finder->found.count ? &BH_LAST(finder->found) : NULL;
		if (!rise || !continues(rise, climb - 1, climb)) {
			BH_PUSH(finder->found, *climb);
			continue;
		}
		rise->active_ms = climb->active_ms;
		if (!rise->growers.count)
			rise->growers = climb->growers;
		if (climb->top->rss_bytes > rise->top->rss_bytes)
			bh_set_top(rise, climb->top);
	}
	// So far they have borrowed the growers of their pieces.
	BH_EACH(rise, finder->found)
		memset(&rise->growers, 0, sizeof(rise->growers));
	BH_EACH(climb, climbs)
		bh_incident_deinit(climb);
	free(climbs.at);
	weigh_all(finder, &finder->found);
}

static void add_trigger(struct bh_incident *incident, const struct bh_event *trigger)
{
	incident->trigger = trigger;
	incident->is_near_limit |= trigger->cause && !strcmp(trigger->cause, "near_limit");
	incident->since_ms = bh_min(incident->since_ms, trigger->time_ms);
	incident->active_ms = bh_max(incident->active_ms, trigger->time_ms);
}

// A mailbox can fill in the midst of a long rise, and have nothing to do with it.
static bool accounts_for(const struct bh_incident *incident, const struct bh_event *trigger)
{
	if (trigger->time_ms > incident->active_ms + BH_AFTERMATH_MS)
		return false;
	return !is_long(incident) || !trigger->pid || !incident->growers.count ||
	       has_grown(incident, &(struct bh_grower){.process = &(struct bh_sampled_process){
							       .pid = trigger->pid}});
}

// A process can grow in memory that the VM already has.
static struct bh_incident make_level(const struct bh_run *run, const struct bh_event *trigger)
{
	uint64_t since_ms = bh_less(trigger->time_ms, BH_AFTERMATH_MS);
	const struct bh_sample *onset =
		&run->samples.at[bh_less(BH_COUNT_UP_TO(run->samples, since_ms), 1)];
	const struct bh_sample *peak =
		&run->samples.at[bh_less(BH_COUNT_UP_TO(run->samples, trigger->time_ms), 1)];
	return (struct bh_incident){.since_ms = trigger->time_ms,
				    .run = run,
				    .onset = onset,
				    .peak = peak,
				    .top = peak,
				    .seconds_left = BH_UNKNOWN};
}

// A trigger belongs to the rise that is under way, or else to one that is about to begin.
static void place_triggers(struct finder *finder)
{
	bh_incident_list *rises = &finder->found;
	bh_incident_list others = {0};
	size_t begun = 0;
	BH_EACH(event, finder->run->events) {
		if (!is_trigger(event))
			continue;
		while (begun < rises->count && rises->at[begun].onset->time_ms <= event->time_ms)
			begun++;
		if (begun && accounts_for(&rises->at[begun - 1], event)) {
			add_trigger(&rises->at[begun - 1], event);
		} else if (begun < rises->count &&
			   rises->at[begun].onset->time_ms <= event->time_ms + BH_AFTERMATH_MS &&
			   (!event->pid || event->pid == bh_culprit_pid(&rises->at[begun]))) {
			add_trigger(&rises->at[begun], event);
		} else {
			if (!others.count || !accounts_for(&BH_LAST(others), event))
				BH_PUSH(others, make_level(finder->run, event));
			add_trigger(&BH_LAST(others), event);
		}
	}
	size_t kept = 0;
	BH_EACH(rise, *rises) {
		if (rise->trigger || bh_is_large_rise(rise))
			rises->at[kept++] = *rise;
		else
			bh_incident_deinit(rise);
	}
	rises->count = kept;
	BH_EACH(other, others)
		BH_PUSH(*rises, *other);
	free(others.at);
	BH_SORT(*rises, bh_compare_words);
	weigh_all(finder, rises);
}

static void find_fall(struct bh_incident *incident)
{
	const struct bh_run *run = incident->run;
	uint64_t half = incident->onset->rss_bytes + bh_rise_bytes(incident) / 2;
	size_t first = bh_max(BH_COUNT_UP_TO(run->samples, incident->active_ms),
			      (size_t)(incident->top - run->samples.at));
	for (size_t i = first; i < bh_min(run->samples.count, first + FARTHEST_FALL); i++) {
		if (incident->form != BH_NO_RISE && run->samples.at[i].rss_bytes < half) {
			incident->fall = &run->samples.at[i];
			return;
		}
	}
}

// A leak goes up in steps, and sets off triggers on the way.
static bool is_part_of(const struct bh_incident *part, const struct bh_incident *whole)
{
	if (part->active_ms < whole->since_ms || part->since_ms > whole->active_ms ||
	    bh_rise_bytes(part) / 2 > bh_rise_bytes(whole))
		return false;
	// Collecting a heap that leaks takes as much again, for a moment.
	if (bh_culprit_pid(part) && bh_culprit_pid(part) == bh_culprit_pid(whole))
		return true;
	if (!part->growers.count || (is_long(part) && !whole->growers.count))
		return !part->fall &&
		       (part->form != BH_SPIKE ||
			bh_rise_bytes(part) * BH_BLAMED_SHARE < bh_rise_bytes(whole));
	return has_grown(whole, part->growers.at) || (is_long(part) && !part->fall);
}

// On a node that is never still, a slow rise is broken into pieces that are each too small.
static bool find_broken_rise(const struct finder *finder, struct bh_incident *rise)
{
	*rise = bh_find_largest_rise(finder->run);
	BH_EACH(piece, finder->found) {
		if (bh_rise_bytes(piece) * BH_BLAMED_SHARE >= bh_rise_bytes(rise) &&
		    piece->active_ms >= rise->since_ms && piece->since_ms <= rise->active_ms)
			return false;
	}
	return bh_is_large_rise(rise);
}

static void find_trend(struct finder *finder)
{
	struct bh_incident whole;
	if (!bh_find_leak(finder->run, &whole) && !find_broken_rise(finder, &whole))
		return;
	weigh(finder, &whole, UINT64_MAX);
	if (whole.form != BH_LEAK)
		find_fall(&whole);
	size_t kept = 0;
	BH_EACH(part, finder->found) {
		if (!is_part_of(part, &whole)) {
			finder->found.at[kept++] = *part;
			continue;
		}
		if (part->trigger)
			add_trigger(&whole, part->trigger);
		whole.is_near_limit |= part->is_near_limit;
		whole.since_ms = bh_min(whole.since_ms, part->since_ms);
		bh_incident_deinit(part);
	}
	finder->found.count = kept;
	BH_PUSH(finder->found, whole);
	BH_SORT(finder->found, bh_compare_words);
}

// Its saves go on for a while, unless something else happens.
static void find_end(const struct finder *finder, struct bh_incident *incident, uint64_t latest_ms)
{
	const struct bh_run *run = finder->run;
	incident->until_ms = bh_min(incident->active_ms + SAVING_MS, latest_ms);
	if (is_long(incident))
		return;
	if (incident < &BH_LAST(finder->found) && incident[1].onset)
		incident->until_ms = bh_min(incident->until_ms, incident[1].since_ms);
	for (size_t i = count_events_before(run, incident->active_ms + 1);
	     i < run->events.count && run->events.at[i].time_ms < incident->until_ms; i++) {
		if (is_trigger(&run->events.at[i]))
			incident->until_ms = run->events.at[i].time_ms;
	}
}

// Where two incidents overlap, the one that began later has it.
static void share_out_events(struct finder *finder)
{
	const struct bh_run *run = finder->run;
	BH_AUTO_FREE size_t *owners = bh_alloc(run->events.count + 1, sizeof(*owners));
	BH_EACH(incident, finder->found) {
		size_t end = count_events_before(run, incident->until_ms);
		for (size_t i = count_events_before(run, incident->since_ms); i < end; i++)
			owners[i] = (size_t)(incident - finder->found.at) + 1;
	}
	BH_EACH(incident, finder->found) {
		for (size_t i = 0; incident->death && i < run->events.count; i++) {
			const struct bh_event *event = &run->events.at[i];
			if (event == incident->death || !strcmp(event->kind, "dumping"))
				owners[i] = (size_t)(incident - finder->found.at) + 1;
		}
	}
	BH_EACH(event, run->events) {
		size_t owner = owners[event - run->events.at];
		if (owner)
			BH_PUSH(finder->found.at[owner - 1].events, event);
	}
}

static void share_out_snapshots(struct finder *finder, const bh_folder_files *snapshots)
{
	BH_EACH(file, *snapshots) {
		size_t begun = BH_COUNT_UP_TO(finder->found, file->number);
		while (begun && finder->found.at[begun - 1].until_ms <= file->number)
			begun--;
		if (begun)
			BH_PUSH(finder->found.at[begun - 1].snapshots, *file);
	}
}

void bh_find_incidents(struct bh_recording *recording, const struct bh_run *run,
		       bh_incident_list *all)
{
	struct finder finder = {.run = run, .node = &recording->names.node};
	bool is_last = run == &BH_LAST(recording->runs);
	find_rises(&finder);
	place_triggers(&finder);
	BH_EACH(incident, finder.found)
		find_fall(incident);
	find_trend(&finder);
	BH_EACH(incident, finder.found) {
		incident->is_starting =
			run > recording->runs.at && !incident->fall &&
			incident->active_ms < run->samples.at->time_ms + BH_STARTING_MS;
		if (incident->form == BH_LEAK && is_last && !bh_run_end(run))
			bh_foresee(incident);
	}
	bh_place_death(run, &finder.found);
	BH_SORT(finder.found, bh_compare_words);
	BH_EACH(incident, finder.found)
		find_end(&finder, incident, is_last ? UINT64_MAX : run[1].samples.at->time_ms);
	share_out_events(&finder);
	share_out_snapshots(&finder, &recording->snapshots);
	BH_EACH(incident, finder.found)
		BH_PUSH(*all, *incident);
	free(finder.found.at);
}
