#include "watch/incidents/culprits.h"

#include "analysis/libraries/libraries.h"
#include "analysis/process/row.h"

#define LEAST_GROWTH BH_MIB
#define GROWER_SHARE 16 // of the rise, and of the largest grower
#define MOST_GROWERS 5
#define USUAL_TENTHS 7   // of its stacks
#define LAST_SHARE 10    // of a leak's samples, in most of which its culprit has to be large
#define FARTHEST_FULL 64 // samples, from any to a full one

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

// The innermost function that it was usually in, or else the one that it was in most. With a node,
// it has to be of the user's own code.
static const struct candidate *choose_function(const candidates *found, uint64_t stack_count,
					       struct bh_node *node)
{
	uint64_t usual = (stack_count * USUAL_TENTHS + 9) / 10;
	const struct candidate *best = NULL;
	BH_EACH(other, *found) {
		if (node && !bh_is_own(node, other->site))
			continue;
		int by_count =
			best ? bh_order(bh_min(other->count, usual), bh_min(best->count, usual))
			     : 1;
		if (by_count > 0 ||
		    (!by_count && other->depth_sum * best->count < best->depth_sum * other->count))
			best = other;
	}
	return best;
}

// A process that is running shows one frame, which says nothing of its callers, so deeper stacks go
// first.
static void find_frame(const struct bh_incident *incident, struct bh_node *node,
		       struct bh_grower *grower)
{
	candidates found = {0};
	grower->stack_count = count_functions(incident, grower, 2, &found);
	if (!grower->stack_count)
		grower->stack_count = count_functions(incident, grower, 1, &found);
	const struct candidate *best = choose_function(&found, grower->stack_count, NULL);
	const struct candidate *own = choose_function(&found, grower->stack_count, node);
	// A leak's process is nearly always seen at rest, in a loop that is no news.
	if (incident->form == BH_LEAK)
		best = own = own && own->count * 2 > grower->stack_count ? own : NULL;
	grower->frame = best ? best->site : NULL;
	grower->frame_count = best ? best->count : 0;
	grower->own_frame = own ? own->site : NULL;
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

static uint64_t weight(const struct bh_sampled_process *process)
{
	return bh_own_bytes(process->heap_bytes, process->message_count) +
	       bh_known(process->binary_bytes);
}

bool bh_keeps_growth(const struct bh_grower *grower, const struct bh_sample *sample)
{
	if (grower->process) {
		const struct bh_sampled_process *now = find_process(sample, grower->process->pid);
		return now && weight(now) + grower->bytes / 2 >= weight(grower->process);
	}
	BH_EACH(now, sample->tables) {
		if (now->id == grower->table->id)
			return bh_known(now->memory_bytes) >=
			       grower->first_bytes + grower->bytes / 2;
	}
	return false;
}

static bool has_passed_through(const struct bh_sampled_process *process, const struct bh_site *site)
{
	return process->stack && is_in(process->stack, process->stack->count, site);
}

// Which of its functions a process is seen in is partly chance.
bool bh_is_same_culprit(const struct bh_grower *one, const struct bh_grower *other)
{
	if (one->table || other->table)
		return one->table && other->table && one->table->name == other->table->name;
	const struct bh_sampled_process *left = one->process;
	const struct bh_sampled_process *right = other->process;
	if (bh_is_backlog(one) != bh_is_backlog(other))
		return false;
	if (one->own_frame && other->own_frame && !bh_is_backlog(one))
		return bh_origin_key(one->own_frame) == bh_origin_key(other->own_frame) ||
		       has_passed_through(left, other->own_frame) ||
		       has_passed_through(right, one->own_frame);
	if (left->name || right->name)
		return left->name == right->name;
	return left->initial_call ? left->initial_call == right->initial_call
				  : left->pid == right->pid;
}

// One that happens to be large in the last sample of a leak is not what leaks.
static void drop_passing(struct bh_incident *incident)
{
	size_t last_count = (size_t)(incident->after - incident->before) / LAST_SHARE;
	BH_EACH(grower, incident->growers) {
		uint64_t full_count = 0;
		uint64_t large_count = 0;
		for (const struct bh_sample *sample = incident->after - last_count;
		     sample <= incident->after; sample++) {
			full_count += bh_sample_is_full(sample);
			large_count += bh_keeps_growth(grower, sample);
		}
		if (large_count * 10 < full_count * USUAL_TENTHS)
			grower->bytes = 0;
	}
}

static const struct bh_sample *last_full(const struct bh_run *run, const struct bh_sample *sample)
{
	for (size_t i = 0; i <= bh_min((size_t)(sample - run->samples.at), FARTHEST_FULL); i++) {
		if (bh_sample_is_full(sample - i))
			return sample - i;
	}
	return NULL;
}

void bh_find_growers(struct bh_incident *incident, struct bh_node *node, uint64_t end_ms)
{
	const struct bh_run *run = incident->run;
	// A leak is weighed from floor to floor, so that the spikes between do not count.
	bool is_leak = incident->form == BH_LEAK;
	const struct bh_sample *floor = is_leak ? last_full(run, incident->top) : NULL;
	struct bh_map index = {0};
	incident->growers.count = 0;
	incident->before = last_full(run, incident->onset);
	incident->after = NULL;
	for (const struct bh_sample *sample = incident->onset + 1;
	     sample <= &BH_LAST(run->samples) && sample->time_ms <= end_ms; sample++) {
		if (!bh_sample_is_full(sample) || (is_leak && incident->before && sample != floor))
			continue;
		if (!incident->before) {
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
	if (is_leak && incident->after)
		drop_passing(incident);
	keep_those_who_matter(incident);
	BH_EACH(grower, incident->growers) {
		if (grower->process)
			find_frame(incident, node, grower);
	}
}
