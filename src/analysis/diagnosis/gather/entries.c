// From a sample of entries to what the causes ask of it.
#include "analysis/diagnosis/gather/gather.h"

#define FEW_SHARE 5    // of the sample: with no more distinct values than this, a field repeats
#define LARGE_VALUE 12 // words

static void gather_pids(struct bh_case *found, const struct bh_entries *entries)
{
	struct bh_entry_evidence *evidence = &found->evidence.entries;
	struct bh_map ended = {0};
	BH_EACH(field, entries->fields) {
		BH_EACH(pid, field->pids)
			*bh_map_at(&ended, *pid) = true;
	}
	bh_keep_ended(found->verdict, &ended);
	// The fields of the key come first. One pid that is in every entry stands for none of them.
	BH_EACH(field, entries->fields) {
		uint64_t count = 0;
		BH_EACH(pid, field->pids)
			count += bh_map_get(&ended, *pid);
		if (count * 4 <= evidence->ended_count * 5 ||
		    bh_known(field->distinct_count) * 4 * FEW_SHARE < field->count)
			continue;
		evidence->ended_count = count;
		evidence->living_count = field->pids.count - count;
		evidence->pid_place = field->name;
		evidence->is_pid_in_key = field->is_in_key;
		evidence->is_pid_first = field->is_first;
	}
	bh_map_deinit(&ended);
}

// Of two parts that both differ, a reference or a time says more than an integer or a string.
static uint64_t rank_of(const struct bh_entry_field *field)
{
	bool is_fresh = field->sort == BH_REFERENCE_SORT || field->sort == BH_TIME_SORT ||
			field->sort == BH_UNIQUE_SORT;
	return field->distinct_count + (is_fresh ? field->distinct_count / 10 : 0);
}

static void gather_key(struct bh_entry_evidence *evidence, const struct bh_entries *entries)
{
	const struct bh_entry_field *best = NULL;
	BH_EACH(field, entries->fields) {
		if (field->is_in_key && field->distinct_count != BH_UNKNOWN &&
		    (!best || rank_of(field) > rank_of(best)))
			best = field;
	}
	BH_EACH(field, entries->fields) {
		if (field->is_in_key && field != best)
			evidence->other_part_count =
				bh_max(evidence->other_part_count, bh_known(field->distinct_count));
	}
	if (!best)
		return;
	evidence->key_place = best->name;
	evidence->key_sort = best->sort;
	evidence->part_count = best->distinct_count;
}

static void gather_values(struct bh_entry_evidence *evidence, const struct bh_entries *entries)
{
	uint64_t words = 0;
	uint64_t repeating_words = 0;
	uint64_t distinct = 0;
	BH_EACH(field, entries->fields) {
		words += field->is_in_key ? 0 : field->words;
		if (field->is_in_key || field->distinct_count > entries->sample_count / FEW_SHARE)
			continue;
		repeating_words += field->words;
		distinct = bh_max(distinct, field->distinct_count);
	}
	if (repeating_words * 2 >= words && repeating_words >= LARGE_VALUE * entries->sample_count)
		evidence->value_count = distinct;
}

// A list has an order of its own. A keyed collection has one if its key begins with a number.
static bool is_timed(const struct bh_entries *entries)
{
	bool has_time = false;
	BH_EACH(field, entries->fields) {
		bool is_time = field->sort == BH_TIME_SORT || field->sort == BH_UNIQUE_SORT;
		if (field->is_in_key && field->is_first &&
		    (is_time || field->sort == BH_INTEGER_SORT))
			return true;
		has_time |= is_time;
	}
	return has_time && entries->form < BH_BAG_FORM;
}

void bh_gather_entries(struct bh_case *found, const struct bh_entries *entries)
{
	struct bh_entry_evidence *evidence = &found->evidence.entries;
	if (!entries->sample_count)
		return;
	*evidence = (struct bh_entry_evidence){.form = entries->form,
					       .count = entries->count,
					       .sample_count = entries->sample_count,
					       .key_count = entries->distinct_key_count,
					       .stopped_count = entries->stopped_count,
					       .list_length = entries->longest_lists /
							      entries->sample_count,
					       .is_timed = is_timed(entries)};
	gather_pids(found, entries);
	gather_key(evidence, entries);
	gather_values(evidence, entries);
}
