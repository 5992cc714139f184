#include "watch/incidents/ranking.h"

#include "watch/incidents/culprits.h"
#include "watch/incidents/find.h"

#define URGENT_SECONDS 86400
#define MOST_COMPARED 256 // groups, that an incident may be a repeat of

enum gravity {
	STARTING, // a successor's growth must not hide what happened to the node before it
	USUAL,
	NEAR_LIMIT,
	DEATH,
	DEATH_BY_MEMORY,
};

static enum gravity gravity(const struct bh_incident *incident)
{
	if (incident->death)
		return incident->onset || !strcmp(incident->death->cause, "oom") ? DEATH_BY_MEMORY
										 : DEATH;
	if (incident->is_near_limit || incident->seconds_left < URGENT_SECONDS)
		return NEAR_LIMIT;
	return incident->is_starting ? STARTING : USUAL;
}

uint64_t bh_incident_bytes(const struct bh_incident *incident)
{
	if (incident->form != BH_NO_RISE)
		return bh_rise_bytes(incident);
	return incident->growers.count ? incident->growers.at->bytes : 0;
}

// Of spikes that are much alike, the samples miss some, and one that they caught says more.
static uint64_t weight(const struct bh_incident *incident)
{
	bool is_missed = incident->form == BH_SPIKE && !incident->growers.count;
	return bh_incident_bytes(incident) / (1 + is_missed);
}

static int compare_incidents(const void *a, const void *b)
{
	const struct bh_incident *left = *(const struct bh_incident *const *)a;
	const struct bh_incident *right = *(const struct bh_incident *const *)b;
	int order = bh_order(gravity(right), gravity(left));
	order = order ? order : bh_order(weight(right), weight(left));
	return order ? order : bh_order((uintptr_t)right, (uintptr_t)left);
}

static bool are_repeats(const struct bh_incident *one, const struct bh_incident *other)
{
	if (one->form != other->form || !one->death != !other->death ||
	    !one->onset != !other->onset ||
	    (one->death && one->death->cause != other->death->cause))
		return false;
	if (one->growers.count && other->growers.count)
		return bh_is_same_culprit(one->growers.at, other->growers.at);
	return !one->growers.count && !other->growers.count &&
	       (one->death || one->is_starting == other->is_starting);
}

static void join(struct bh_ranking *ranking, const struct bh_incident *incident)
{
	size_t count = bh_min(ranking->groups.count, MOST_COMPARED);
	size_t at = 0;
	while (at < count && !are_repeats(ranking->groups.at[at].worst, incident))
		at++;
	if (at == count)
		BH_PUSH(ranking->groups, (struct bh_repeats){.worst = incident, .told = incident});
	struct bh_repeats *group =
		at == count ? &BH_LAST(ranking->groups) : &ranking->groups.at[at];
	BH_PUSH(group->members, incident);
	// Within the cool-down, only the first of them is saved.
	if (!group->told->snapshots.count && incident->snapshots.count &&
	    gravity(incident) == gravity(group->worst) &&
	    bh_incident_bytes(incident) >= bh_incident_bytes(group->worst) / 2)
		group->told = incident;
}

void bh_ranking_init(struct bh_ranking *ranking, struct bh_recording *recording, uint64_t since_ms)
{
	*ranking = (struct bh_ranking){0};
	BH_EACH(run, recording->runs)
		bh_find_incidents(recording, run, &ranking->all);
	BH_EACH(incident, ranking->all) {
		if (bh_incident_end_ms(incident) >= since_ms)
			BH_PUSH(ranking->ordered, incident);
	}
	BH_SORT(ranking->ordered, compare_incidents);
	BH_EACH(incident, ranking->ordered)
		join(ranking, *incident);
	// They all lie in one array, so their addresses are in order of time.
	BH_EACH(group, ranking->groups)
		BH_SORT(group->members, bh_compare_words);
}

void bh_ranking_deinit(struct bh_ranking *ranking)
{
	BH_EACH(group, ranking->groups)
		free(group->members.at);
	BH_EACH(incident, ranking->all)
		bh_incident_deinit(incident);
	free(ranking->groups.at);
	free(ranking->ordered.at);
	free(ranking->all.at);
}

struct bh_error *bh_ranking_choose(const struct bh_ranking *ranking, const char *id,
				   const struct bh_repeats **group,
				   const struct bh_incident **incident)
{
	const char *dot = strchr(id, '.');
	BH_AUTO_FREE char *first = bh_format("%.*s", (int)strcspn(id, "."), id);
	uint64_t number = 0;
	uint64_t member = 0;
	if (!bh_parse_count(first, &number) || (dot && !bh_parse_count(dot + 1, &member)))
		return bh_error_create(BH_USAGE,
				       "--incident takes a number, such as 2 or 2.5, not '%s'", id);
	if (!number || number > ranking->groups.count)
		return bh_error_create(
			BH_FAILED, "it has no incident %s: it has %s", id,
			ranking->groups.count ? bh_show_count(ranking->groups.count).text : "none");
	*group = &ranking->groups.at[number - 1];
	if (dot && (!member || member > (*group)->members.count))
		return bh_error_create(BH_FAILED, "it has no incident %s: %s happened %s", id,
				       first,
				       bh_show_many((*group)->members.count, "time", "times").text);
	*incident = dot ? (*group)->members.at[member - 1] : (*group)->told;
	return NULL;
}
