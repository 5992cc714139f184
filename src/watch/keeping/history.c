#include "watch/keeping/history.h"

#include "base/utf8.h"
#include "watch/incidents/ranking.h"
#include "watch/recording/lines.h"

#define KEPT_MS ((uint64_t)35 * 86400 * 1000)
#define SHORTEST_STRETCH_MS 60000
#define LEAST_SAMPLE_BYTES 1024 // for a first guess at how many fit
// Between the onset and the top: of the one that is told of, and of its repeats.
#define TOLD_STEPS 12
#define REPEAT_STEPS 2
#define MOST_EVENTS 40 // of an incident

struct choice {
	struct bh_recording *recording;
	uint64_t oldest_ms, newest_ms;
	struct bh_map samples, events; // by their addresses
};

static void keep(struct choice *choice, const struct bh_sample *sample)
{
	if (sample && sample->time_ms >= choice->oldest_ms)
		*bh_map_at(&choice->samples, (uintptr_t)sample) = true;
}

static void keep_at(struct choice *choice, const struct bh_run *run, uint64_t time_ms)
{
	keep(choice, &run->samples.at[bh_less(BH_COUNT_UP_TO(run->samples, time_ms), 1)]);
}

static void keep_incident(struct choice *choice, const struct bh_incident *incident, size_t steps)
{
	const struct bh_run *run = incident->run;
	const struct bh_sample *const marks[] = {incident->before, incident->onset, incident->after,
						 incident->peak,   incident->top,   incident->fall};
	for (size_t i = 0; i < BH_COUNT(marks); i++)
		keep(choice, marks[i]);
	BH_EACH(grower, incident->growers)
		keep_at(choice, run, grower->time_ms);
	// A leak is in the floors, and the samples between them may be of spikes.
	for (size_t i = 1; incident->onset && incident->form != BH_LEAK && i <= steps; i++)
		keep(choice,
		     incident->onset + (size_t)(incident->top - incident->onset) * i / (steps + 1));
	// Whether the culprit was still there is in the last full sample.
	const struct bh_sample *last = &BH_LAST(run->samples);
	while (incident->death && last > run->samples.at && !bh_sample_is_full(last))
		last--;
	keep(choice, incident->death ? last : NULL);
	for (size_t i = 0; i < incident->events.count; i++) {
		const struct bh_event *event = incident->events.at[i];
		if (i < MOST_EVENTS / 2 || i + MOST_EVENTS / 2 >= incident->events.count)
			*bh_map_at(&choice->events, (uintptr_t)event) = true;
	}
}

static void keep_incidents(struct choice *choice, const struct bh_ranking *ranking, size_t most)
{
	BH_EACH(group, ranking->groups) {
		if (choice->samples.count < most)
			keep_incident(choice, group->told,
				      most > (size_t)4 * TOLD_STEPS ? TOLD_STEPS : 0);
	}
	BH_EACH(incident, ranking->ordered) {
		if (choice->samples.count < most)
			keep_incident(choice, *incident, REPEAT_STEPS);
	}
}

// The stretches only ever double, and begin at fixed times. So the floor of a long one is among the
// floors that were kept of its halves.
static void keep_floors(struct choice *choice, size_t most)
{
	const struct bh_sample *first = choice->recording->runs.at->samples.at;
	uint64_t span_ms = bh_less(choice->newest_ms, bh_max(first->time_ms, choice->oldest_ms));
	uint64_t stretch_ms = SHORTEST_STRETCH_MS;
	while (span_ms / stretch_ms > most)
		stretch_ms *= 2;
	const struct bh_sample *low = NULL;
	BH_EACH(run, choice->recording->runs) {
		BH_EACH(sample, run->samples) {
			if (!bh_sample_is_full(sample))
				continue;
			bool is_next =
				low && low->time_ms / stretch_ms != sample->time_ms / stretch_ms;
			keep(choice, is_next ? low : NULL);
			low = !low || is_next || sample->rss_bytes < low->rss_bytes ? sample : low;
		}
	}
	keep(choice, low);
}

static json_t *number_value(uint64_t number)
{
	return number == BH_UNKNOWN ? json_null() : json_integer((json_int_t)number);
}

static void write_start(bh_text *lines, struct bh_node *node, const struct bh_run *run)
{
	json_auto_t *start = json_pack(
		"{s:s, s:o, s:i, s:o, s:o, s:o, s:o, s:o, s:b}", "event", "start", "time_ms",
		number_value(run->samples.at->time_ms), "version", BH_HISTORY_VERSION, "os_pid",
		number_value(run->os_pid), "started_ticks", number_value(run->started_ticks),
		"node", bh_name_to_json(node, (struct bh_style){0}, run->name), "otp_release",
		number_value(run->otp_release), "erts", bh_json_text(bh_bytes_of(run->erts)),
		"elixir", run->is_elixir);
	bh_lines_add(lines, start);
}

// A run of which anything is kept has its first and last samples, and its end.
static void write_run(bh_text *lines, struct bh_map *stacks, struct choice *choice,
		      const struct bh_run *run)
{
	struct bh_node *node = &choice->recording->names.node;
	bool has_any = false;
	BH_EACH(sample, run->samples)
		has_any |= bh_map_get(&choice->samples, (uintptr_t)sample);
	if (!has_any)
		return;
	keep(choice, run->samples.at);
	keep(choice, &BH_LAST(run->samples));
	write_start(lines, node, run);
	BH_EACH(sample, run->samples) {
		if (bh_map_get(&choice->samples, (uintptr_t)sample))
			bh_lines_add_sample(lines, stacks, node, sample);
	}
	const struct bh_event *end = NULL;
	BH_EACH(event, run->events)
		end = strcmp(event->kind, "end") ? end : event;
	BH_EACH(event, run->events) {
		if (event->time_ms >= choice->oldest_ms &&
		    (event == end || bh_map_get(&choice->events, (uintptr_t)event)))
			bh_line_seal(lines, event->line);
	}
}

// Incidents get up to half of so many samples, and floors the rest.
static void write_some(bh_text *lines, struct bh_recording *recording,
		       const struct bh_ranking *ranking, size_t count)
{
	uint64_t newest_ms = BH_LAST(BH_LAST(recording->runs).samples).time_ms;
	struct choice choice = {.recording = recording,
				.oldest_ms = bh_less(newest_ms, KEPT_MS),
				.newest_ms = newest_ms};
	struct bh_map stacks = {0};
	keep_incidents(&choice, ranking, count / 2);
	keep_floors(&choice, bh_less(count, choice.samples.count));
	BH_EACH(run, recording->runs)
		write_run(lines, &stacks, &choice, run);
	bh_map_deinit(&stacks);
	bh_map_deinit(&choice.samples);
	bh_map_deinit(&choice.events);
}

void bh_write_history(bh_text *lines, struct bh_recording *recording, uint64_t most_bytes)
{
	struct bh_ranking ranking;
	bh_ranking_init(&ranking, recording, 0);
	lines->count = 0;
	for (size_t count = most_bytes / LEAST_SAMPLE_BYTES; count && recording->runs.count;) {
		write_some(lines, recording, &ranking, count);
		if (lines->count <= most_bytes)
			break;
		count = count * most_bytes / lines->count * 7 / 8;
		lines->count = 0;
	}
	bh_ranking_deinit(&ranking);
}
