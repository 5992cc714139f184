#include "analysis/process/table.h"

#include "base/budget.h"
#include "base/units.h"

#include <stdatomic.h>

#define LEAST_ROWS 512
#define ROWS_SHARE 32 // of the budget, which rows may take however little is left
#define ROWS_AT_A_TIME 4096
#define DETAIL_SHARE 4 // of the budget, which has to be free

// What one job has counted.
struct part {
	struct bh_process_table processes;
	size_t next_look; // at the budget, as a count of rows
};

struct survey {
	struct bh_source *source;
	const struct bh_process_plan *plan;
	struct part *parts;
	struct bh_minors minors;
	struct bh_put_off_heap put_off;
	// Only crowds need each job to have its own rows. Without them, all go to the first part.
	bool may_add_up;
	pthread_mutex_t rows_lock;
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
	bool has_copies =
		plan->with_fingerprints && bh_add_copies(&part->copies, marks, &survey->put_off);
	row->is_minor &= !has_copies && !row->detail;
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

static void keep_row(struct survey *survey, const struct bh_process_row *row, unsigned worker)
{
	struct part *part = &survey->parts[worker];
	if (!survey->may_add_up) {
		pthread_mutex_lock(&survey->rows_lock);
		BH_PUSH(survey->parts->processes.rows, *row);
		pthread_mutex_unlock(&survey->rows_lock);
		return;
	}
	BH_PUSH(part->processes.rows, *row);
	if (part->processes.rows.count >= part->next_look)
		keep_within_budget(survey, worker);
}

static void add_to_totals(struct bh_process_table *processes, const struct bh_vitals *vitals,
			  uint64_t count)
{
	processes->process_count += count;
	processes->memory_bytes += bh_least_bytes(vitals);
	processes->is_exact &= vitals->memory_bytes != BH_UNKNOWN;
}

static struct bh_error *count_process(void *context, struct bh_process *process, unsigned worker)
{
	struct survey *survey = context;
	struct bh_process_table *part = &survey->parts[worker].processes;
	struct bh_process_row row;
	if (process->vitals.is_skimmed) {
		add_to_totals(part, &process->vitals, 1);
		return NULL;
	}
	if (bh_has_terms(&process->vitals)) {
		struct bh_marks marks;
		bh_marks_init(&marks, process);
		bh_process_row_init(&row, process, &marks, survey->plan->view.style);
		row.is_minor =
			survey->plan->minor_bytes && bh_is_minor(&row, survey->plan->minor_bytes);
		if (survey->plan->amend)
			survey->plan->amend(survey->plan->context, &marks, &row, worker);
		look_inside(survey, part, &row, &marks);
		if (survey->plan->also)
			survey->plan->also(survey->plan->context, &marks, &row, worker);
		bh_marks_deinit(&marks);
	} else {
		bh_process_row_init(&row, process, NULL, survey->plan->view.style);
	}
	if (!row.is_minor || !bh_minors_take(&survey->minors, &row))
		keep_row(survey, &row, worker);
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
	processes->process_count += part->process_count;
	processes->memory_bytes += part->memory_bytes;
	processes->is_exact &= part->is_exact;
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
	for (size_t rounds = 0, named = 1; named && rounds < BH_MOST_GENERATIONS; rounds++) {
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
				.rows_lock = PTHREAD_MUTEX_INITIALIZER,
				.least_rows =
					bh_max(LEAST_ROWS, bh_budget_bytes() / ROWS_SHARE / jobs /
								   sizeof(struct bh_process_row))};
	// The ledger of a crash dump is made from each process's row.
	survey.may_add_up = plan->may_add_up && bh_source_has(source, BH_HAS_HEAPS);
	for (unsigned i = 0; i < jobs; i++)
		parts[i] = (struct part){.processes = {.ranked_count = SIZE_MAX, .is_exact = true},
					 .next_look = survey.least_rows};
	bh_minors_init(&survey.minors);
	struct bh_error *error = bh_source_visit(source, NULL, count_process, &survey);
	*processes = parts[0].processes;
	for (unsigned i = 1; i < jobs; i++)
		merge(processes, &parts[i].processes);
	if (!error)
		bh_add_put_off_copies(&processes->copies, source, &survey.put_off);
	BH_EACH(crowd, processes->crowds.rows)
		processes->added_count += crowd->count;
	bh_minors_finish(&survey.minors, &processes->rows, &processes->crowds, &processes->minors);
	BH_SORT_BY_KEY(processes->rows, bh_size_key);
	name_applications(processes, !bh_source_has(source, BH_HAS_HEAPS));
	BH_EACH_ROW(row, processes)
		add_to_totals(processes, &row->vitals, row->count);
	if (processes->added_count)
		bh_source_warn(
			source,
			"to fit in --max-memory, %s of the smaller processes were added up by "
			"kind. They count in every total, and are not listed one by one",
			bh_show_count(processes->added_count).text);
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
	free(processes->minors.at);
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
