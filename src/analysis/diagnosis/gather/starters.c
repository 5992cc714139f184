// Which processes have ended, and who started or owns the suspects of a case.
#include "analysis/diagnosis/gather/gather.h"

#define MOST_SIBLINGS 4 // that a parent may have, and still be each one's own
#define MANY_MEMBERS 50
#define OWNER_SAMPLES 16

static bool strike_out(void *pids, struct bh_listing listing)
{
	if (bh_map_get(pids, listing.pid))
		bh_map_probe(pids, listing.pid)->value = 0;
	return false;
}

// A running node is listed again, for the processes that began while it was read.
void bh_keep_ended(struct bh_verdict *verdict, struct bh_map *pids)
{
	bool lists_all = bh_source_has(verdict->source, BH_HAS_EVERY_PROCESS);
	size_t left = 0;
	for (size_t i = 0; i < pids->capacity; i++) {
		struct bh_map_entry *entry = &pids->entries[i];
		if (entry->value && (!lists_all || bh_reading_has(&verdict->reading, entry->key)))
			entry->value = 0;
		left += entry->value != 0;
	}
	if (left && (verdict->reading.processes.added_count ||
		     bh_source_has(verdict->source, BH_HAS_PRESENT)))
		bh_error_destroy(bh_source_list(
			verdict->source, &(bh_listings){.keeps = strike_out, .context = pids}));
}

static void forget_shared(struct bh_map *counts, uint64_t most)
{
	for (size_t i = 0; i < counts->capacity; i++)
		counts->entries[i].value *= counts->entries[i].value <= most;
}

// Of parents that have as many children, the commonest is the one with the lowest pid.
static void count_parent(struct bh_map *counts, bh_term parent, bh_term *commonest,
			 uint64_t *listed)
{
	if (!parent)
		return;
	uint64_t count = ++*bh_map_at(counts, parent);
	uint64_t most = bh_map_get(counts, *commonest);
	if (count > most || (count == most && parent < *commonest))
		*commonest = parent;
	++*listed;
}

static void gather_parents(struct bh_case *found)
{
	struct bh_process_evidence *processes = &found->evidence.processes;
	struct bh_map counts = {0};
	struct bh_map crowds = {0};
	uint64_t listed = 0;
	bh_term commonest = BH_NONE;
	BH_EACH(row, found->suspects.rows) {
		count_parent(&counts, (*row)->vitals.parent, &commonest, &listed);
		if (bh_is_crowd((*row)->vitals.pid))
			*bh_map_at(&crowds, (*row)->vitals.pid) = true;
	}
	BH_EACH(minor, found->verdict->reading.processes.minors) {
		if (bh_map_get(&crowds, minor->crowd))
			count_parent(&counts, minor->parent, &commonest, &listed);
	}
	bh_map_deinit(&crowds);
	const struct bh_process_row *opener =
		bh_reading_process(&found->verdict->reading, commonest);
	if (opener && bh_map_get(&counts, commonest) * 2 >= listed) {
		processes->opener = commonest;
		processes->is_supervised = opener->duty == &bh_supervisor_duty;
	}
	forget_shared(&counts, MOST_SIBLINGS);
	bh_keep_ended(found->verdict, &counts);
	uint64_t orphans = 0;
	for (size_t i = 0; i < counts.capacity; i++)
		orphans += counts.entries[i].value;
	processes->orphan_count = orphans * processes->count / bh_max(listed, 1);
	bh_map_deinit(&counts);
}

static struct bh_error *list_pids(void *pids, struct bh_process *process, unsigned worker)
{
	(void)worker;
	bh_list_near_pids(process, pids);
	return NULL;
}

// An owner is a pid that one member has at the top of its data, and the others have not.
static void gather_owners(struct bh_case *found)
{
	struct bh_process_evidence *processes = &found->evidence.processes;
	const bh_row_list *rows = &found->suspects.rows;
	bh_words pids[OWNER_SAMPLES] = {0};
	struct bh_map counts = {0};
	uint64_t sampled = 0;
	for (size_t i = 0; i < OWNER_SAMPLES; i++) {
		// Not the first, which may be far larger than the others.
		const struct bh_process_row *row =
			rows->at[(2 * i + 1) * rows->count / (2 * OWNER_SAMPLES)];
		if (bh_is_crowd(row->vitals.pid))
			continue;
		sampled++;
		bh_revisit(found->verdict, row, list_pids, &pids[i]);
		BH_SORT(pids[i], bh_compare_words);
		for (size_t k = 0; k < pids[i].count; k++)
			*bh_map_at(&counts, pids[i].at[k]) +=
				!k || pids[i].at[k] != pids[i].at[k - 1];
	}
	forget_shared(&counts, 1);
	bh_keep_ended(found->verdict, &counts);
	uint64_t orphans = 0;
	for (size_t i = 0; i < OWNER_SAMPLES; i++) {
		bool has_ended = false;
		BH_EACH(pid, pids[i])
			has_ended |= bh_map_get(&counts, *pid) != 0;
		orphans += has_ended;
		free(pids[i].at);
	}
	bh_map_deinit(&counts);
	processes->has_owners = orphans * 2 > sampled;
	if (processes->has_owners)
		processes->orphan_count = orphans * processes->count / sampled;
}

void bh_gather_starters(struct bh_case *found)
{
	const struct bh_process_evidence *processes = &found->evidence.processes;
	if (found->suspects.rows.count < MANY_MEMBERS)
		return;
	gather_parents(found);
	if (processes->orphan_count * 2 < processes->count)
		gather_owners(found);
}
