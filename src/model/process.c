#include "model/process.h"

#define MANY_BINARIES 4096

void bh_process_init(struct bh_process *process, struct bh_node *node)
{
	*process = (struct bh_process){.node = node,
				       .foreign = node ? node->literals : (struct bh_span){0}};
}

void bh_process_deinit(struct bh_process *process)
{
	free(process->areas.at);
	free(process->frames.at);
	free(process->arguments.at);
	free(process->dictionary.at);
	free(process->vm_roots.at);
	free(process->messages.at);
	free(process->encoded.at);
	free(process->rows.at);
	free(process->loans.at);
	free(process->resources.at);
	free(process->resource_terms.at);
	free(process->binaries.at);
	bh_map_deinit(&process->binary_index);
	bh_map_deinit(&process->fetched);
	bh_arena_deinit(&process->arena);
	bh_process_init(process, process->node);
}

void bh_process_add_area(struct bh_process *process, bh_addr start, uint64_t size_words,
			 const uint64_t *words)
{
	if (!size_words)
		return;
	BH_PUSH(process->areas, (struct bh_area){.start = start,
						 .size_words = size_words,
						 .words = words,
						 .first_index = process->area_words});
	process->area_words += size_words;
}

void bh_process_seal(struct bh_process *process)
{
	for (size_t i = 1; i < process->areas.count; i++) {
		if (process->areas.at[i].start < process->areas.at[i - 1].start) {
			BH_SORT(process->areas, bh_compare_words);
			return;
		}
	}
}

const struct bh_area *bh_process_search(struct bh_process *process, bh_addr address)
{
	// Messages that follow each other in a queue tend to in memory too.
	size_t at = process->last_found + 1;
	if (at >= process->areas.count || !bh_area_holds(&process->areas.at[at], address)) {
		at = BH_COUNT_UP_TO(process->areas, address);
		if (!at-- || !bh_area_holds(&process->areas.at[at], address))
			return NULL;
	}
	process->last_found = at;
	process->recent[1] = process->recent[0];
	process->recent[0] = process->areas.at[at];
	return &process->recent[0];
}

// Binaries are mostly asked for in the order of their list, or the reverse. With many of them, a
// look at the neighbours of the last one spares a cache miss.
struct bh_binary *bh_process_binary(struct bh_process *process, bh_addr address)
{
	static const int steps[] = {1, 0, -1, 2, -2, 3, -3};
	for (size_t i = 0; process->binaries.count >= MANY_BINARIES && i < BH_COUNT(steps); i++) {
		size_t at = process->last_binary + (size_t)steps[i];
		if (at < process->binaries.count && process->binaries.at[at].address == address)
			return &process->binaries.at[process->last_binary = at];
	}
	uint64_t number = bh_map_get(&process->binary_index, address);
	return number ? &process->binaries.at[process->last_binary = number - 1] : NULL;
}

void bh_vitals_unknown(struct bh_vitals *vitals, enum bh_gap gap)
{
	vitals->gap = gap;
	vitals->memory_bytes = vitals->stack_bytes = vitals->queue_bytes = BH_UNKNOWN;
	vitals->message_count = vitals->binary_bytes = vitals->ties.bytes = BH_UNKNOWN;
	for (size_t i = 0; i < BH_TIE_KINDS; i++)
		vitals->ties.counts[i] = BH_UNKNOWN;
}

const char *bh_status_name(enum bh_status status)
{
	static const char *const names[] = {"waiting",     "runnable",   "running", "suspended",
					    "hibernating", "collecting", "exiting"};
	return (size_t)status < BH_COUNT(names) ? names[status] : NULL;
}

const char *bh_gap_name(enum bh_gap gap)
{
	static const char *const names[] = {"whole",      "partial", "sensitive", "busy",
					    "too_large",  "swapped", "damaged",   "collecting",
					    "in_runtime", "cut_off", "left_out"};
	return (size_t)gap < BH_COUNT(names) ? names[gap] : NULL;
}

int bh_compare_sizes(const void *vitals, const void *other)
{
	return bh_compare_keys(bh_size_key(vitals), bh_size_key(other));
}

struct bh_sort_key bh_size_key(const void *vitals)
{
	const struct bh_vitals *own = vitals;
	return (struct bh_sort_key){.first = ~bh_least_bytes(own), .second = own->pid};
}

// Every process spawned with a fun begins in erlang:apply/2; the base of its stack says more.
const struct bh_site *bh_origin_of(const struct bh_process *process)
{
	const struct bh_site *initial = process->vitals.initial_call;
	if (process->frames.count && BH_LAST(process->frames).site &&
	    bh_site_is(process->node, initial, "erlang", "apply"))
		return BH_LAST(process->frames).site;
	return initial;
}
