#include "watch/summary/incident.h"

#include "analysis/node/phrases.h"

#define LEAST_RISE (16 * BH_MIB)
#define RISE_SHARE 10  // of the size before; a smaller rise counts only with a trigger
#define NOISE_SHARE 50 // of a rise
#define KNEE_SHARE 10  // the same
#define DRIFT_RATIO 20
#define MOST_STEPS 32
#define AFTERMATH_MS 10000
#define LEAST_GROWTH BH_MIB
#define GROWER_SHARE 16 // of the rise, and of the largest grower
#define MOST_GROWERS 5
#define USUAL_TENTHS 7 // of its stacks

void bh_say_sampled(bh_text *out, struct bh_node *node, struct bh_style style,
		    const struct bh_sampled_process *process)
{
	bh_say_process(
		out, node, style,
		&(struct bh_process_row){.vitals = {.pid = process->pid, .name = process->name},
					 .origin = process->initial_call});
}

uint64_t bh_sample_blocks(const struct bh_sample *sample, const char *allocator)
{
	BH_EACH(row, sample->allocators) {
		if (!strcmp(row->name, allocator))
			return row->block_bytes;
	}
	return BH_UNKNOWN;
}

uint64_t bh_rise_bytes(const struct bh_incident *incident)
{
	return incident->peak ? bh_less(incident->top->rss_bytes, incident->onset->rss_bytes) : 0;
}

uint64_t bh_since_onset_ns(const struct bh_incident *incident, uint64_t time_ms)
{
	return bh_less(time_ms, incident->onset->time_ms) * BH_MS;
}

static const struct bh_event *last_trigger(const struct bh_run *run)
{
	const struct bh_event *last = NULL;
	BH_EACH(event, run->events)
		last = strcmp(event->kind, "trigger") ? last : event;
	return last;
}

// The top of the largest rise that ends after a time.
static const struct bh_sample *find_peak(const struct bh_run *run, uint64_t since_ms)
{
	const struct bh_sample *peak = NULL;
	uint64_t low = UINT64_MAX;
	uint64_t most = 0;
	BH_EACH(sample, run->samples) {
		low = bh_min(low, sample->rss_bytes);
		if (sample->time_ms >= since_ms && (!peak || sample->rss_bytes - low > most)) {
			peak = sample;
			most = sample->rss_bytes - low;
		}
	}
	return peak ? peak : &BH_LAST(run->samples);
}

// The lowest sample since the hill before, if there was one.
static const struct bh_sample *find_low(const struct bh_run *run, const struct bh_sample *peak)
{
	const struct bh_sample *low = peak;
	for (const struct bh_sample *sample = peak; sample > run->samples.at;) {
		uint64_t rise = peak->rss_bytes - low->rss_bytes;
		if ((--sample)->rss_bytes <= low->rss_bytes)
			low = sample;
		else if (rise >= bh_max(LEAST_RISE, peak->rss_bytes / RISE_SHARE) &&
			 sample->rss_bytes > low->rss_bytes + rise / 2)
			break;
	}
	return low;
}

static double slope(const struct bh_sample *from, const struct bh_sample *to)
{
	return ((double)to->rss_bytes - (double)from->rss_bytes) /
	       (double)bh_max(to->time_ms - from->time_ms, 1);
}

// The sample that lies farthest below a straight rise, or `low` if none is far.
static const struct bh_sample *find_knee(const struct bh_sample *low, const struct bh_sample *high)
{
	const struct bh_sample *knee = low;
	double deepest = (double)bh_less(high->rss_bytes, low->rss_bytes) / KNEE_SHARE;
	for (const struct bh_sample *sample = low; sample < high; sample++) {
		double depth = (slope(low, high) - slope(low, sample)) *
			       (double)(sample->time_ms - low->time_ms);
		if (depth > deepest) {
			knee = sample;
			deepest = depth;
		}
	}
	return knee;
}

// A spike after hours of drift begins at the knee. But heaps grow in steps, so the climb before a
// knee is part of it too, unless that is far slower or next to nothing.
static const struct bh_sample *find_onset(const struct bh_sample *low, const struct bh_sample *peak)
{
	uint64_t noise = (peak->rss_bytes - low->rss_bytes) / NOISE_SHARE;
	const struct bh_sample *onset = find_knee(low, peak);
	for (int steps = 0; steps < MOST_STEPS; steps++) {
		const struct bh_sample *earlier = find_knee(low, onset);
		if (onset->rss_bytes <= earlier->rss_bytes + noise ||
		    slope(earlier, onset) * DRIFT_RATIO < slope(onset, peak))
			break;
		onset = earlier;
	}
	// A level stretch that is short beside the rise makes no knee.
	while (onset + 1 < peak && onset[1].rss_bytes <= low->rss_bytes + noise &&
	       slope(onset, onset + 1) * DRIFT_RATIO < slope(onset, peak))
		onset++;
	return onset;
}

// False if nothing happened in this run.
static bool find_rise(struct bh_incident *incident, const struct bh_run *run)
{
	const struct bh_event *trigger = last_trigger(run);
	const struct bh_sample *top = find_peak(run, trigger ? trigger->time_ms : 0);
	const struct bh_sample *low = find_low(run, top);
	uint64_t rise = top->rss_bytes - low->rss_bytes;
	if (!trigger && rise < bh_max(LEAST_RISE, low->rss_bytes / RISE_SHARE))
		return false;
	// A process can grow in memory that the VM already has.
	if (trigger && rise < BH_NOTABLE_RISE) {
		size_t before =
			BH_COUNT_UP_TO(run->samples, bh_less(trigger->time_ms, AFTERMATH_MS));
		size_t until = BH_COUNT_UP_TO(run->samples, trigger->time_ms);
		*incident = (struct bh_incident){.run = run,
						 .onset = &run->samples.at[bh_less(before, 1)],
						 .peak = &run->samples.at[bh_less(until, 1)]};
		incident->top = incident->peak;
		incident->since_ms = bh_min(incident->onset->time_ms, trigger->time_ms);
		return true;
	}
	const struct bh_sample *peak = low;
	while (peak->rss_bytes < top->rss_bytes - rise / NOISE_SHARE)
		peak++;
	*incident = (struct bh_incident){
		.run = run, .onset = find_onset(low, peak), .peak = peak, .top = top};
	incident->since_ms =
		bh_min(incident->onset->time_ms,
		       trigger && trigger->time_ms >= low->time_ms ? trigger->time_ms : UINT64_MAX);
	return true;
}

static const struct bh_sampled_process *find_process(const struct bh_sample *sample, bh_term pid)
{
	BH_EACH(process, sample->processes) {
		if (process->pid == pid)
			return process;
	}
	return NULL;
}

// Where it was not listed at first, it was no larger than at its first listing either.
static void weigh_process(struct bh_incident *incident, struct bh_map *index,
			  const struct bh_sample *sample, const struct bh_sampled_process *process)
{
	const struct bh_sample *before = incident->before;
	const struct bh_sampled_process *first = find_process(before, process->pid);
	struct bh_grower *grower = BH_INDEXED(
		incident->growers, index, process->pid,
		(struct bh_grower){.process = process,
				   .first_bytes = first ? first->heap_bytes
							: bh_min(before->unlisted_heap_bytes,
								 process->heap_bytes),
				   .first_count = first ? first->message_count
							: bh_min(before->unlisted_message_count,
								 process->message_count),
				   .was_listed = first});
	uint64_t all_binaries = bh_less(bh_known(bh_sample_blocks(sample, BH_BINARY_ALLOCATOR)),
					bh_sample_blocks(before, BH_BINARY_ALLOCATOR));
	uint64_t binaries = bh_min(all_binaries, bh_less(bh_known(process->binary_bytes),
							 first ? first->binary_bytes : 0));
	uint64_t bytes =
		binaries +
		bh_own_bytes(bh_less(bh_known(process->heap_bytes), grower->first_bytes),
			     bh_less(bh_known(process->message_count), grower->first_count));
	if (bytes <= grower->bytes)
		return;
	grower->process = process;
	grower->time_ms = sample->time_ms;
	grower->bytes = bytes;
	grower->binary_bytes = binaries;
}

static void weigh_table(struct bh_incident *incident, struct bh_map *index,
			const struct bh_sample *sample, const struct bh_sampled_table *table)
{
	struct bh_grower first = {
		.table = table,
		.first_bytes = bh_min(incident->before->unlisted_table_bytes, table->memory_bytes),
		.first_count = BH_UNKNOWN};
	BH_EACH(listed, incident->before->tables) {
		if (listed->id == table->id)
			first = (struct bh_grower){.table = table,
						   .first_bytes = listed->memory_bytes,
						   .first_count = listed->row_count,
						   .was_listed = true};
	}
	struct bh_grower *grower =
		BH_INDEXED(incident->growers, index, (uintptr_t)table->id, first);
	uint64_t bytes = bh_less(bh_known(table->memory_bytes), grower->first_bytes);
	if (bytes <= grower->bytes)
		return;
	grower->table = table;
	grower->time_ms = sample->time_ms;
	grower->bytes = bytes;
}

static bool is_in(const struct bh_sampled_stack *stack, size_t depth, const struct bh_site *site)
{
	for (size_t i = 0; i < depth; i++) {
		if (bh_origin_key(stack->frames[i]) == bh_origin_key(site))
			return true;
	}
	return false;
}

struct candidate {
	const struct bh_site *site;
	uint64_t count, depth_sum;
};
typedef BH_VEC(struct candidate) candidates;

// Returns the number of stacks. Those from before it had begun to grow do not count.
static uint64_t count_functions(const struct bh_incident *incident, const struct bh_grower *grower,
				size_t least_depth, candidates *found)
{
	struct bh_map index = {0};
	uint64_t count = 0;
	for (const struct bh_sample *sample = incident->onset;
	     sample <= &BH_LAST(incident->run->samples) && sample->time_ms <= grower->time_ms;
	     sample++) {
		const struct bh_sampled_process *process =
			find_process(sample, grower->process->pid);
		if (sample == incident->before || !process || !process->stack ||
		    process->stack->count < least_depth)
			continue;
		count++;
		for (size_t i = 0; i < process->stack->count; i++) {
			const struct bh_site *site = process->stack->frames[i];
			struct candidate *candidate =
				BH_INDEXED(*found, &index, bh_origin_key(site),
					   (struct candidate){.site = site});
			if (!is_in(process->stack, i, site))
				*candidate =
					(struct candidate){.site = site,
							   .count = candidate->count + 1,
							   .depth_sum = candidate->depth_sum + i};
		}
	}
	bh_map_deinit(&index);
	return count;
}

// The innermost function that it was usually in, or else the one that it was in most. A process
// that is running shows one frame, which says nothing of its callers, so deeper stacks go first.
static void find_frame(const struct bh_incident *incident, struct bh_grower *grower)
{
	candidates found = {0};
	grower->stack_count = count_functions(incident, grower, 2, &found);
	if (!grower->stack_count)
		grower->stack_count = count_functions(incident, grower, 1, &found);
	uint64_t usual = (grower->stack_count * USUAL_TENTHS + 9) / 10;
	const struct candidate *best = found.at;
	BH_EACH(other, found) {
		int by_count = bh_order(bh_min(other->count, usual), bh_min(best->count, usual));
		if (by_count > 0 ||
		    (!by_count && other->depth_sum * best->count < best->depth_sum * other->count))
			best = other;
	}
	if (best) {
		grower->frame = best->site;
		grower->frame_count = best->count;
	}
	free(found.at);
}

static bool are_alike(const struct bh_sampled_process *one, const struct bh_sampled_process *other)
{
	return one && other && one->initial_call && one->initial_call == other->initial_call &&
	       !one->name && !other->name;
}

static void keep_those_who_matter(struct bh_incident *incident)
{
	BH_SORT_DOWN(incident->growers, bytes);
	uint64_t most = bh_max(bh_rise_bytes(incident),
			       incident->growers.count ? incident->growers.at[0].bytes : 0);
	size_t kept = 0;
	BH_EACH(grower, incident->growers) {
		if (grower->bytes < bh_max(LEAST_GROWTH, most / GROWER_SHARE))
			break;
		size_t at = 0;
		while (at < kept && !are_alike(incident->growers.at[at].process, grower->process))
			at++;
		if (at < kept)
			incident->growers.at[at].like_count++;
		else if (kept < MOST_GROWERS)
			incident->growers.at[kept++] = *grower;
	}
	incident->growers.count = kept;
}

static void find_growers(struct bh_incident *incident)
{
	const struct bh_event *trigger = last_trigger(incident->run);
	uint64_t end_ms =
		bh_max(incident->peak->time_ms, trigger ? trigger->time_ms : 0) + AFTERMATH_MS;
	struct bh_map index = {0};
	BH_EACH(sample, incident->run->samples) {
		if (!bh_sample_is_full(sample) || sample->time_ms > end_ms)
			continue;
		if (sample <= incident->onset || !incident->before) {
			incident->before = sample;
			continue;
		}
		incident->after =
			sample <= incident->peak || !incident->after ? sample : incident->after;
		BH_EACH(process, sample->processes)
			weigh_process(incident, &index, sample, process);
		BH_EACH(table, sample->tables)
			weigh_table(incident, &index, sample, table);
	}
	bh_map_deinit(&index);
	keep_those_who_matter(incident);
	BH_EACH(grower, incident->growers) {
		if (grower->process)
			find_frame(incident, grower);
	}
}

const struct bh_event *bh_run_death(const struct bh_run *run)
{
	BH_EACH(event, run->events) {
		if (!strcmp(event->kind, "end") && event->cause &&
		    strcmp(event->cause, "stopped") != 0)
			return event;
	}
	return NULL;
}

// A successor grows as it starts, which must not hide what happened to the node before it.
static int gravity(const struct bh_recording *recording, const struct bh_run *run)
{
	const struct bh_event *trigger = last_trigger(run);
	if (!trigger)
		return 0;
	bool is_starting = run > recording->runs.at && !bh_run_death(run) &&
			   trigger->time_ms < run->samples.at[0].time_ms + BH_STARTING_MS;
	return is_starting ? 1 : 2;
}

void bh_incident_init(struct bh_incident *incident, const struct bh_recording *recording)
{
	*incident = (struct bh_incident){.run = &BH_LAST(recording->runs)};
	for (int wanted = 2; wanted >= 0; wanted--) {
		for (size_t i = recording->runs.count; i--;) {
			const struct bh_run *run = &recording->runs.at[i];
			if (gravity(recording, run) == wanted && find_rise(incident, run)) {
				find_growers(incident);
				return;
			}
		}
	}
}

void bh_incident_deinit(struct bh_incident *incident)
{
	free(incident->growers.at);
}
