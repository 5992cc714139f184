#include "graph/marks.h"

void bh_each_root(const struct bh_process *process, void (*visit)(void *context, bh_term root),
		  void *context)
{
	BH_EACH(frame, process->frames) {
		for (uint64_t i = 0; i < frame->slot_count; i++)
			visit(context, frame->slots[i]);
	}
	const bh_words *lists[] = {&process->arguments, &process->dictionary, &process->vm_roots};
	for (size_t i = 0; i < BH_COUNT(lists); i++) {
		BH_EACH(root, *lists[i])
			visit(context, *root);
	}
}

static size_t ranks_size(const struct bh_marks *marks)
{
	return marks->counts_size / BH_RANK_BLOCK * sizeof(*marks->ranks);
}

void bh_marks_deinit(struct bh_marks *marks)
{
	bh_bulk_destroy(marks->counts, marks->counts_size);
	bh_map_deinit(&marks->overflow);
	free(marks->live_handles);
	free(marks->binary_terms.at);
	bh_bulk_destroy(marks->ranks, ranks_size(marks));
}

// For eight counts, a bit for each that is above 1.
static uint64_t shared_bits(uint64_t counts)
{
	uint64_t tops = (((counts & 0x7e7e7e7e7e7e7e7eU) + 0x7e7e7e7e7e7e7e7eU) | counts) &
			0x8080808080808080U;
	return tops * 0x0002040810204081U >> 56;
}

void bh_marks_rank(struct bh_marks *marks)
{
	if (marks->ranks)
		return;
	marks->ranks = bh_bulk_create(ranks_size(marks));
	for (size_t at = 0; at < marks->counts_size; at += BH_RANK_BLOCK) {
		uint64_t shared = 0;
		for (size_t i = 0; i < BH_RANK_BLOCK; i += BH_WORD)
			shared |= shared_bits(bh_load(marks->counts, at + i, BH_WORD)) << i;
		marks->ranks[at / BH_RANK_BLOCK] =
			(struct bh_rank_block){shared, marks->shared_count};
		marks->shared_count += (uint64_t)__builtin_popcountll(shared);
	}
}

uint64_t bh_marks_referrers(const struct bh_marks *marks, uint64_t index)
{
	uint64_t count = marks->counts[index];
	return count < UINT8_MAX ? count : count + bh_map_get(&marks->overflow, index);
}

bool bh_is_resource_live(const struct bh_marks *marks, size_t index)
{
	struct bh_process *process = marks->process;
	struct bh_place place;
	if (index >= process->resource_terms.count)
		return index < bh_less(process->resources.count, process->dead_resource_count);
	return process->vitals.has_hidden_roots ||
	       !bh_locate(process, process->resource_terms.at[index], &place) ||
	       marks->counts[place.index];
}

struct bh_error *bh_ring_fault(void)
{
	return bh_error_create(BH_CORRUPT,
			       "the terms of the process are damaged: they form a ring");
}
