#include "cli/cli.h"

#define NO_COLUMN SIZE_MAX
#define OF_PROCESS(member) offsetof(struct bh_process_row, member)
#define OF_GROUP(member) offsetof(struct bh_group_row, member)

// A key may also be given as its JSON name. The lists come sorted by the first.
static const struct sort_key {
	const char *name, *column;
	size_t of_process, of_group;
} keys[] = {
	{"memory", "memory_bytes", 0, 0},
	{"live", "live_bytes", OF_PROCESS(reached_bytes), OF_GROUP(live_bytes)},
	{"mailbox", "mailbox_bytes", OF_PROCESS(backlog_bytes), OF_GROUP(mailbox_bytes)},
	{"messages", "message_count", OF_PROCESS(vitals.message_count), OF_GROUP(message_count)},
	{"binary", "binary_bytes", OF_PROCESS(vitals.binary_bytes), NO_COLUMN},
	{"count", "count", NO_COLUMN, OF_GROUP(count)},
};

static struct bh_error *find_key(const struct bh_invocation *call, size_t *offset)
{
	for (const struct sort_key *key = keys; key < keys + BH_COUNT(keys); key++) {
		if (call->sort && strcmp(call->sort, key->name) != 0 &&
		    strcmp(call->sort, key->column) != 0)
			continue;
		*offset = call->group ? key->of_group : key->of_process;
		return *offset != NO_COLUMN
			       ? NULL
			       : bh_error_create(BH_USAGE, "--sort %s works only %s --group",
						 key->name, call->group ? "without" : "with");
	}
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
		struct bh_json json;
		bh_json_begin(&json, stdout, call->source, report.style);
		bh_json_value(&json, "process_count", bh_json_number(processes->process_count));
		if (call->group)
			BH_JSON_ROWS(&json, "groups", bh_group_columns, groups, call->limit);
		else
			BH_JSON_ROWS(&json, "processes", bh_process_columns, processes->rows,
				     call->limit);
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
	call->source->shown_count = call->group || sort_offset ? 0 : call->limit;
	struct bh_process_table processes;
	struct bh_process_plan plan = {{bh_style_of(call)},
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
	"procs",
	"SOURCE",
	"processes, or groups of like processes, largest first",
	"MEMORY is what process_info(Pid, memory) says. LIVE is the part that a collection would\n"
	"keep, MAILBOX what only queued messages hold, and BINARIES the off-heap binaries that\n"
	"the process refers to, which other processes may share.\n\n"
	"Examples:\n"
	"  beamheap procs 4121\n"
	"  beamheap procs 4121 --sort messages --limit 5\n"
	"  beamheap procs node.snap --group\n",
	1,
	BH_FOR_ALL | BH_FOR_READING | BH_FOR_SHOWING | BH_FOR_PROCS,
	run,
};
