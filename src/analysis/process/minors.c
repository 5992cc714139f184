#include "analysis/process/minors.h"

#include "base/budget.h"

#define SAMPLE 4096 // of a kind
// Each is at most the floor of the rule for garbage, for mailboxes or for monitors.
#define MOST_BYTES (64 * BH_KIB)
#define MOST_MESSAGES 20
#define MOST_TIES 100
#define NOTES_SHARE 4 // of what is free in the budget

bool bh_is_minor(const struct bh_process_row *row, uint64_t most_bytes)
{
	const struct bh_vitals *vitals = &row->vitals;
	uint64_t ties = 0;
	for (enum bh_tie tie = 0; tie < BH_TIE_KINDS; tie++)
		ties = bh_sum(ties, vitals->ties.counts[tie]);
	return vitals->gap == BH_WHOLE && !vitals->name && !row->is_master &&
	       (row->doing == BH_IDLE || row->doing == BH_RECEIVING || row->doing == BH_ASLEEP) &&
	       bh_sum(vitals->memory_bytes, row->binary_bytes) < bh_min(most_bytes, MOST_BYTES) &&
	       row->live_bytes != BH_UNKNOWN && row->message_count < MOST_MESSAGES &&
	       ties < MOST_TIES;
}

void bh_minors_init(struct bh_minors *minors)
{
	*minors = (struct bh_minors){.lock = PTHREAD_MUTEX_INITIALIZER};
}

static bh_term id_of(const struct bh_process_row *row)
{
	uint64_t hash = bh_mix(bh_mix(row->group_key, row->doing), row->vitals.status);
	return bh_make_small((int64_t)(hash >> 6));
}

// What fails this once fails it for good, since a kind only grows.
static bool keeps_row(const struct bh_minor_kind *kind, bh_term pid)
{
	return pid == kind->largest || bh_mix(bh_mix(0, pid), pid) % UINT32_MAX * kind->count <=
					       SAMPLE * (uint64_t)UINT32_MAX;
}

// If the notes do not fit, the rows are left to the cruder crowds of a small budget.
static bool add_up(struct bh_minors *minors, bh_term id, struct bh_process_row *row)
{
	bh_minor_list *notes = &minors->notes;
	if (notes->count == notes->capacity &&
	    !bh_budget_fits(NOTES_SHARE * (notes->count + SAMPLE) * sizeof(*notes->at)))
		return false;
	BH_PUSH(*notes, (struct bh_minor){.pid = row->vitals.pid,
					  .parent = row->vitals.parent,
					  .handle = row->vitals.handle,
					  .crowd = id});
	bh_crowds_add(&minors->crowds, id, row);
	bh_process_row_deinit(row);
	return true;
}

bool bh_minors_take(struct bh_minors *minors, struct bh_process_row *row)
{
	bh_term id = id_of(row);
	bh_term pid = row->vitals.pid;
	pthread_mutex_lock(&minors->lock);
	struct bh_minor_kind *kind =
		BH_INDEXED(minors->kinds, &minors->kind_index, id, (struct bh_minor_kind){0});
	if (!kind->count++ || row->unclaimed_bytes > kind->most_bytes ||
	    (row->unclaimed_bytes == kind->most_bytes && pid < kind->largest)) {
		kind->most_bytes = row->unclaimed_bytes;
		kind->largest = pid;
	}
	bool is_taken = !keeps_row(kind, pid) && add_up(minors, id, row);
	pthread_mutex_unlock(&minors->lock);
	return is_taken;
}

static struct bh_sort_key key_of_note(const void *note)
{
	return (struct bh_sort_key){.first = ((const struct bh_minor *)note)->pid};
}

void bh_minors_finish(struct bh_minors *minors, bh_process_rows *rows, struct bh_crowds *crowds,
		      bh_minor_list *notes)
{
	size_t kept = 0;
	for (size_t i = 0; minors->kinds.count && i < rows->count; i++) {
		struct bh_process_row *row = &rows->at[i];
		bh_term id = id_of(row);
		if (!row->is_minor ||
		    keeps_row(&minors->kinds.at[bh_map_get(&minors->kind_index, id) - 1],
			      row->vitals.pid) ||
		    !add_up(minors, id, row))
			rows->at[kept++] = *row;
	}
	rows->count = minors->kinds.count ? kept : rows->count;
	BH_SORT_BY_KEY(minors->crowds.rows, bh_size_key);
	BH_EACH(crowd, minors->crowds.rows)
		bh_crowds_add(crowds, crowd->vitals.pid, crowd)->is_minor = true;
	BH_SORT_BY_KEY(minors->notes, key_of_note);
	*notes = minors->notes;
	bh_crowds_deinit(&minors->crowds);
	bh_map_deinit(&minors->kind_index);
	free(minors->kinds.at);
}

const struct bh_minor *bh_find_minor(const bh_minor_list *notes, bh_term pid)
{
	return notes->count ? bsearch(&pid, notes->at, notes->count, sizeof(*notes->at),
				      bh_compare_words)
			    : NULL;
}
