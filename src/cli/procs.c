#include "cli/cli.h"
#include "tables/cell.h"

// The offset stays 0 for the order in which the rows come.
static struct bh_error *find_key(const struct bh_invocation *call, size_t *offset)
{
	const struct bh_row_kind *kinds[] = {&bh_process_table, &bh_group_table};
	const struct bh_column *column =
		bh_sort_column(kinds[call->group], call->sort ? call->sort : "memory");
	if (column) {
		*offset = strcmp(column->sort, "memory") ? bh_sort_offset(column) : 0;
		return NULL;
	}
	if ((column = bh_sort_column(kinds[!call->group], call->sort)))
		return bh_error_create(BH_USAGE, "--sort %s works only %s --group", column->sort,
				       call->group ? "without" : "with");
	return bh_error_create(
		BH_USAGE, "--sort takes memory, live, mailbox, messages, binary or count, not '%s'",
		call->sort);
}

static int compare_at(const void *a, const void *b, void *offset)
{
	return bh_order(bh_known(bh_load(b, *(size_t *)offset, BH_WORD)),
			bh_known(bh_load(a, *(size_t *)offset, BH_WORD)));
}

static void print(struct bh_invocation *call, struct bh_process_table *processes,
		  size_t sort_offset)
{
	// Further down, the list would have gaps.
	if (processes->crowds.rows.count && !call->group)
		call->limit = bh_limited(processes->ranked_count, call->limit);
	struct bh_report report = bh_begin_report(call);
	bh_group_rows groups = {0};
	if (call->group)
		bh_groups_init(&groups, processes);
	if (sort_offset && groups.count)
		qsort_r(groups.at, groups.count, sizeof(*groups.at), compare_at, &sort_offset);
	else if (sort_offset && processes->rows.count)
		qsort_r(processes->rows.at, processes->rows.count, sizeof(*processes->rows.at),
			compare_at, &sort_offset);
	if (call->is_json) {
		struct bh_json json = bh_begin_json(&report);
		bh_json_count(&json, "process_count", processes->process_count);
		if (call->group)
			BH_JSON_ROWS(&json, "groups", group, groups, call->limit);
		else
			BH_JSON_ROWS(&json, "processes", process, processes->rows, call->limit);
		bh_json_end(&json);
	} else if (call->group) {
		bh_report_groups(&report, processes, &groups);
	} else {
		bh_report_processes(&report, processes);
	}
	bh_groups_deinit(&groups);
}

static struct bh_error *run(struct bh_invocation *call)
{
	size_t sort_offset = 0;
	BH_TRY(find_key(call, &sort_offset));
	BH_TRY(bh_open_source(call));
	bh_source_skim(call->source, call->group || sort_offset ? 0 : call->limit);
	struct bh_process_table processes;
	struct bh_process_plan plan = {.view = {.style = bh_style_of(call)},
				       .detail_bytes = BH_UNKNOWN,
				       .may_add_up = true,
				       .rank_offset = call->group ? 0 : sort_offset};
	struct bh_error *error = bh_process_table_init(&processes, call->source, &plan);
	if (!error)
		print(call, &processes, sort_offset);
	bh_process_table_deinit(&processes);
	return error;
}

const struct bh_command bh_procs_command = {
	.name = "procs",
	.usage = "SOURCE",
	.summary = "processes, or groups of similar processes, largest first",
	.details = "MEMORY is what process_info(Pid, memory) says. LIVE is the part that a "
		   "collection would\n"
		   "keep, MAILBOX what only queued messages hold, and BINARIES the off-heap "
		   "binaries that\n"
		   "the process refers to, which other processes may share.\n\n"
		   "Examples:\n"
		   "  beamheap procs 4121\n"
		   "  beamheap procs 4121 --sort messages --limit 5\n"
		   "  beamheap procs node.snap --group\n",
	.operand_count = 1,
	.flag_sets = BH_FOR_ALL | BH_FOR_READING | BH_FOR_SHOWING | BH_FOR_PROCS,
	.run = run,
};
