#include "analysis/diagnosis/kinds/like_data.h"

#include "analysis/diagnosis/makeup.h"
#include "base/budget.h"
#include "graph/likeness.h"

#define SMALLEST_COMPARED (16 * BH_KIB)
#define LARGEST_COMPARED (32 * BH_MIB)
#define COMPARING_ROOM 8 // times the size of a process

struct bh_case *bh_open_copies(struct bh_verdict *verdict, const struct bh_suspects *suspects,
			       uint64_t bytes_per_copy, char *predicate)
{
	struct bh_case *found =
		bh_open_process_case(verdict, &bh_duplicates_kind, suspects, predicate);
	found->subject.measure = BH_DATA;
	found->evidence.copy_bytes = suspects->bytes;
	found->evidence.bytes_per_copy = bytes_per_copy;
	bh_gather_clues(found);
	bh_gather_starters(found);
	return found;
}

void bh_claim_copy(struct bh_case *found, struct bh_process_row *row, uint64_t bytes)
{
	row->unclaimed_bytes = bh_less(row->unclaimed_bytes, bytes);
	bh_claim_room(found, row, bytes);
}

struct comparison {
	struct bh_likeness likeness;
	uint64_t equal_bytes; // in the last
};

static struct bh_error *compare(void *context, struct bh_process *process, unsigned worker)
{
	(void)worker;
	struct comparison *comparison = context;
	struct bh_marks marks;
	if (!bh_has_terms(&process->vitals) || process->node->is_32_bit)
		return NULL;
	bh_marks_init(&marks, process);
	comparison->equal_bytes = bh_likeness_add(&comparison->likeness, &marks);
	bh_marks_deinit(&marks);
	return NULL;
}

static uint64_t term_bytes(const struct bh_process_row *row)
{
	return row->reached_bytes + row->sole_binary_bytes;
}

static uint64_t equal_bytes(struct bh_verdict *verdict, const bh_row_list *rows)
{
	struct comparison comparison = {0};
	bh_revisit(verdict, BH_LAST(*rows), compare, &comparison);
	bh_revisit(verdict, rows->at[rows->count / 2], compare, &comparison);
	bh_revisit(verdict, rows->at[0], compare, &comparison);
	bh_likeness_deinit(&comparison.likeness);
	return comparison.likeness.process_count == BH_LEAST_HOLDERS ? comparison.equal_bytes : 0;
}

void bh_compare_members(struct bh_verdict *verdict, const struct bh_group_row *group)
{
	struct bh_suspects suspects = {.group = group};
	uint64_t first_bytes = 0;
	BH_EACH(member, group->members) {
		struct bh_process_row *row = bh_process_at(&verdict->reading.processes, *member);
		uint64_t bytes = term_bytes(row);
		if (bh_is_crowd(row->vitals.pid) ||
		    bytes < bh_max(SMALLEST_COMPARED, first_bytes / 2) ||
		    bytes > bh_min(LARGEST_COMPARED, row->unclaimed_bytes) ||
		    row->unclaimed_bytes * 2 < bh_whole_size(row))
			continue;
		first_bytes = first_bytes ? first_bytes : bytes;
		bh_accuse(&suspects, row, bytes);
	}
	uint64_t each = suspects.count >= BH_LEAST_HOLDERS &&
					suspects.bytes >= verdict->threshold_bytes &&
					bh_budget_fits(COMPARING_ROOM * suspects.most_bytes)
				? equal_bytes(verdict, &suspects.rows)
				: 0;
	suspects.bytes = 0;
	for (size_t i = 1; i < suspects.rows.count; i++)
		suspects.bytes += bh_min(each, term_bytes(suspects.rows.at[i]));
	if (each * 2 >= first_bytes && suspects.bytes >= verdict->threshold_bytes) {
		struct bh_case *found =
			bh_open_copies(verdict, &suspects, each,
				       bh_format("each hold their own copy of the same %s of data",
						 bh_show_size(each).text));
		found->finding.is_inferred = true;
		bh_cite_data(found);
		bh_cite(&found->finding, "the data of three of them was compared in full");
		BH_EACH(row, suspects.rows)
			bh_claim_copy(found, *row, bh_min(each, term_bytes(*row)));
		bh_cite_room(found);
	}
	free((void *)suspects.rows.at);
}
