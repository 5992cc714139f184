#include "watch/incidents/incident.h"

#include "analysis/node/phrases.h"

#define RISE_SHARE 10 // of the size before
#define LEAST_MARGIN_MS 30000

void bh_incident_deinit(struct bh_incident *incident)
{
	free(incident->growers.at);
	free(incident->events.at);
	free(incident->snapshots.at);
}

uint64_t bh_rise_bytes(const struct bh_incident *incident)
{
	return incident->peak ? bh_less(incident->top->rss_bytes, incident->onset->rss_bytes) : 0;
}

bool bh_is_large_rise(const struct bh_incident *incident)
{
	return incident->onset &&
	       bh_rise_bytes(incident) >=
		       bh_max(BH_LARGE_RISE, incident->onset->rss_bytes / RISE_SHARE);
}

uint64_t bh_since_onset_ns(const struct bh_incident *incident, uint64_t time_ms)
{
	return bh_less(time_ms, incident->onset->time_ms) * BH_MS;
}

uint64_t bh_incident_end_ms(const struct bh_incident *incident)
{
	return incident->death ? incident->death->time_ms : incident->active_ms;
}

bh_term bh_culprit_pid(const struct bh_incident *incident)
{
	if (incident->growers.count)
		return incident->growers.at->process ? incident->growers.at->process->pid : BH_NONE;
	return incident->trigger ? incident->trigger->pid : BH_NONE;
}

// Messages that are kept on the heap make that grow too, by several times what they count.
bool bh_is_backlog(const struct bh_grower *grower)
{
	uint64_t count = grower->process ? bh_known(grower->process->message_count) : 0;
	return bh_own_bytes(0, bh_less(count, grower->first_count)) * BH_MENTIONED_SHARE >=
	       grower->bytes;
}

struct bh_run bh_run_around(const struct bh_incident *incident)
{
	struct bh_run part = *incident->run;
	uint64_t start_ms = incident->onset ? bh_min(incident->onset->time_ms, incident->since_ms)
					    : incident->since_ms;
	uint64_t end_ms = bh_incident_end_ms(incident);
	uint64_t margin_ms = bh_max(bh_less(end_ms, start_ms) / 2, LEAST_MARGIN_MS);
	start_ms = bh_less(start_ms, margin_ms);
	end_ms = bh_max(bh_max(end_ms, incident->since_ms),
			incident->top ? incident->top->time_ms : 0);
	end_ms += margin_ms;
	size_t first = bh_less(BH_COUNT_UP_TO(part.samples, start_ms), 1);
	part.samples.count = bh_max(BH_COUNT_UP_TO(part.samples, end_ms), first + 1) - first;
	part.samples.at += first;
	if (part.events.count) {
		first = BH_COUNT_UP_TO(part.events, start_ms);
		part.events.count = BH_COUNT_UP_TO(part.events, end_ms) - first;
		part.events.at += first;
	}
	return part;
}

const struct bh_event *bh_run_end(const struct bh_run *run)
{
	BH_EACH(event, run->events) {
		if (!strcmp(event->kind, "end") && event->cause &&
		    strcmp(event->cause, "stopped") != 0)
			return event;
	}
	return NULL;
}

uint64_t bh_sample_blocks(const struct bh_sample *sample, const char *allocator)
{
	BH_EACH(row, sample->allocators) {
		if (!strcmp(row->name, allocator))
			return row->block_bytes;
	}
	return BH_UNKNOWN;
}

void bh_say_sampled(bh_text *out, struct bh_node *node, struct bh_style style,
		    const struct bh_sampled_process *process)
{
	bh_say_process(
		out, node, style,
		&(struct bh_process_row){.vitals = {.pid = process->pid, .name = process->name},
					 .origin = process->initial_call});
}
