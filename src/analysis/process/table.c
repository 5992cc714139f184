#include "analysis/process/table.h"

#include "base/budget.h"
#include "base/units.h"

#include <stdatomic.h>

#define LEAST_ROWS 512
#define MOST_GENERATIONS 32
#define ROWS_SHARE 32 // of the budget, which rows may take however little is left
#define ROWS_AT_A_TIME 4096
#define DETAIL_SHARE 4 // of the budget, which has to be free
#define SMALLEST_COPY (4 * BH_KIB)
#define COPY_SHARE 50                        // a term counts from this fraction of a process's data
#define LARGEST_FINGERPRINTED (256 * BH_MIB) // few nodes have room for many copies of more

void bh_fingerprint_large_terms(struct bh_marks *marks, bh_fingerprints *prints)
{
	uint64_t bytes = marks->roots.words * BH_WORD;
	// Fingerprints count in 64-bit words, which a 32-bit crash dump does not have.
	if (bytes >= SMALLEST_COPY && bytes <= LARGEST_FINGERPRINTED &&
	    bh_word_bytes(marks->process->node) == BH_WORD)
		bh_fingerprint(marks, bh_max(SMALLEST_COPY, bytes / COPY_SHARE), prints);
}

// What one job has counted.
struct part {
	struct bh_process_table processes;
	size_t next_look; // at the budget, as a count of rows
};

struct survey {
	struct bh_source *source;
	const struct bh_process_plan *plan;
	struct part *parts;
	size_t least_rows; // of a part
	atomic_uint_fast64_t faulty;
	_Atomic bh_term faulty_pid;
};

static void look_inside(struct survey *survey, struct bh_process_table *part,
			struct bh_process_row *row, struct bh_marks *marks)
{
	const struct bh_process_plan *plan = survey->plan;
	bool is_sound = true;
	// Where details may be left out, those that a rule wants are made later.
	if (row->unclaimed_bytes >= plan->detail_bytes &&
	    (!plan->may_add_up || bh_budget_fits(bh_budget_bytes() / DETAIL_SHARE)))
		is_sound = bh_process_row_add_detail(row, marks, &plan->view);
	if (row->lacks_room && !plan->may_add_up)
		bh_out_of_memory(bh_budget_bytes());
	if (!is_sound || bh_has_faults(marks)) {
		survey->faulty++;
		survey->faulty_pid = row->vitals.pid;
	}
	bh_fingerprints prints = {0};
	if (plan->with_fingerprints)
		bh_fingerprint_large_terms(marks, &prints);
	BH_EACH(print, prints) {
		const struct bh_fingerprint *first = prints.at;
		while (first->hash != print->hash)
			first++;
		BH_PUSH(part->copies, (struct bh_copy_row){.print = *print,
							   .pid = row->vitals.pid,
							   .count = 1,
							   .process_count = first == print});
	}
	free(prints.at);
}

// Rows may grow while twice as much is free, for what is made of them later and for large heaps.
static void keep_within_budget(struct survey *survey, unsigned worker)
{
	const struct bh_process_plan *plan = survey->plan;
	struct part *part = &survey->parts[worker];
	struct bh_process_table *processes = &part->processes;
	bh_process_rows *rows = &processes->rows;
	uint64_t bytes = rows->count * sizeof(*rows->at) +
			 processes->copies.count * sizeof(*processes->copies.at);
	part->next_look = rows->count + rows->count / 8;
	if (bh_budget_fits(2 * bytes * bh_source_options(survey->source)->jobs))
		return;
	struct bh_map ids = {0};
	size_t ranked = bh_crowds_absorb(&processes->crowds, rows, plan->rank_offset, &ids);
	processes->ranked_count = bh_min(processes->ranked_count, ranked);
	bh_crowds_absorb_copies(&processes->copies, &ids, 4 * survey->least_rows);
	if (plan->on_crowds)
		plan->on_crowds(plan->context, &ids, worker);
	bh_map_deinit(&ids);
	part->next_look = rows->capacity = bh_max(survey->least_rows, rows->count * 3 / 2);
	rows->at = bh_resize(rows->at, rows->capacity, sizeof(*rows->at));
}

static struct bh_error *count_process(void *context, struct bh_process *process, unsigned worker)
{
	struct survey *survey = context;
	struct bh_process_table *part = &survey->parts[worker].processes;
	struct bh_process_row row;
	if (bh_has_terms(&process->vitals) && !process->vitals.is_skimmed) {
		struct bh_marks marks;
		bh_marks_init(&marks, process);
		bh_process_row_init(&row, process, &marks, survey->plan->view.style);
		if (survey->plan->amend)
			survey->plan->amend(survey->plan->context, &marks, &row, worker);
		look_inside(survey, part, &row, &marks);
		if (survey->plan->also)
			survey->plan->also(survey->plan->context, &marks, &row, worker);
		bh_marks_deinit(&marks);
	} else {
		bh_process_row_init(&row, process, NULL, survey->plan->view.style);
	}
	BH_PUSH(part->rows, row);
	if (part->rows.count >= survey->parts[worker].next_look)
		keep_within_budget(survey, worker);
	return NULL;
}

static void merge(struct bh_process_table *processes, struct bh_process_table *part)
{
	// The pages are given back on the way, so that the rows are never there twice.
	for (size_t end = part->rows.count; part->rows.count;) {
		BH_PUSH(processes->rows, part->rows.at[--part->rows.count]);
		if (part->rows.count % ROWS_AT_A_TIME)
			continue;
		bh_discard(part->rows.at + part->rows.count,
			   (end - part->rows.count) * sizeof(*part->rows.at));
		part->rows.at = bh_resize(part->rows.at, part->rows.count, sizeof(*part->rows.at));
		end = part->rows.count;
	}
	BH_EACH(copy, part->copies)
		BH_PUSH(processes->copies, *copy);
	BH_EACH(crowd, part->crowds.rows)
		bh_crowds_add(&processes->crowds, crowd->vitals.pid, crowd);
	processes->ranked_count = bh_min(processes->ranked_count, part->ranked_count);
	bh_process_table_deinit(part);
}

// A process belongs to the application whose master is its group leader. A crash dump has no group
// leaders, and there it goes by its ancestors.
static void name_applications(struct bh_process_table *processes, bool by_ancestors)
{
	struct bh_map names = {0};
	BH_EACH(row, processes->rows) {
		if (row->is_master)
			*bh_map_at(&names, row->vitals.pid) = row->application;
	}
	for (size_t rounds = 0, named = 1; named && rounds < MOST_GENERATIONS; rounds++) {
		named = 0;
		BH_EACH(row, processes->rows) {
			bh_term above =
				by_ancestors ? row->vitals.parent : row->vitals.group_leader;
			if (row->application || !(row->application = bh_map_get(&names, above)) ||
			    !by_ancestors)
				continue;
			*bh_map_at(&names, row->vitals.pid) = row->application;
			named++;
		}
	}
	bh_map_deinit(&names);
}

struct bh_error *bh_process_table_init(struct bh_process_table *processes, struct bh_source *source,
				       const struct bh_process_plan *plan)
{
	unsigned jobs = bh_source_options(source)->jobs;
	BH_AUTO_FREE struct part *parts = bh_alloc(jobs, sizeof(*parts));
	struct survey survey = {.source = source,
				.plan = plan,
				.parts = parts,
				.least_rows =
					bh_max(LEAST_ROWS, bh_budget_bytes() / ROWS_SHARE / jobs /
								   sizeof(struct bh_process_row))};
	// The ledger of a crash dump is made from each process's row.
	bool may_add_up = plan->may_add_up && bh_source_has(source, BH_HAS_HEAPS);
	for (unsigned i = 0; i < jobs; i++)
		parts[i] = (struct part){.processes = {.ranked_count = SIZE_MAX},
					 .next_look = may_add_up ? survey.least_rows : SIZE_MAX};
	struct bh_error *error = bh_source_visit(source, NULL, count_process, &survey);
	*processes = parts[0].processes;
	for (unsigned i = 1; i < jobs; i++)
		merge(processes, &parts[i].processes);
	BH_SORT_BY_KEY(processes->rows, bh_size_key);
	name_applications(processes, !bh_source_has(source, BH_HAS_HEAPS));
	processes->is_exact = true;
	BH_EACH_ROW(row, processes) {
		processes->process_count += row->count;
		processes->memory_bytes += bh_least_bytes(&row->vitals);
		processes->is_exact &= row->vitals.memory_bytes != BH_UNKNOWN;
	}
	if (processes->crowds.rows.count)
		bh_source_warn(
			source,
			"to fit in --max-memory, %s of the smaller processes were added up by "
			"kind. They count in every total, and are not listed one by one",
			bh_show_count(processes->process_count - processes->rows.count).text);
	if (survey.faulty)
		bh_source_note_faults(source, survey.faulty_pid, survey.faulty);
	return error;
}

void bh_process_table_deinit(struct bh_process_table *processes)
{
	BH_EACH(row, processes->rows)
		bh_process_row_deinit(row);
	free(processes->rows.at);
	free(processes->copies.at);
	bh_crowds_deinit(&processes->crowds);
}

static int compare_groups(const void *a, const void *b)
{
	const struct bh_group_row *left = a;
	const struct bh_group_row *right = b;
	int by_size = bh_order(right->least_bytes, left->least_bytes);
	return by_size ? by_size : bh_order(left->largest, right->largest);
}

void bh_groups_init(bh_group_rows *groups, const struct bh_process_table *processes)
{
	*groups = (bh_group_rows){0};
	struct bh_map numbers = {0};
	size_t index = 0;
	BH_EACH_ROW(row, processes) {
		uint64_t *number = bh_map_at(&numbers, row->group_key);
		if (!*number || !groups->at) {
			BH_PUSH(*groups, (struct bh_group_row){
						 .origin = row->origin,
						 .example = row,
						 .behaviour = row->behaviour,
						 .largest = row->vitals.pid,
						 .largest_bytes = bh_least_bytes(&row->vitals)});
			*number = groups->count;
		}
		struct bh_group_row *group = &groups->at[*number - 1];
		group->count += row->count;
		group->least_bytes += bh_least_bytes(&row->vitals);
		group->memory_bytes = bh_sum(group->memory_bytes, row->vitals.memory_bytes);
		group->live_bytes = bh_sum(group->live_bytes, row->live_bytes);
		group->mailbox_bytes = bh_sum(group->mailbox_bytes, row->mailbox_bytes);
		group->message_count = bh_sum(group->message_count, row->message_count);
		BH_PUSH(group->members, index++);
	}
	bh_map_deinit(&numbers);
	BH_SORT(*groups, compare_groups);
}

void bh_groups_deinit(bh_group_rows *groups)
{
	BH_EACH(group, *groups)
		free(group->members.at);
	free(groups->at);
}
