#include "output/text/tree.h"

#include "analysis/node/doubts.h"
#include "cli/cli.h"

static void print(struct bh_invocation *call, const struct bh_tree *tree)
{
	if (bh_source_has(call->source, BH_HAS_CRASH))
		bh_source_warn(call->source,
			       "a crash dump has no group leaders, so a process counts for the "
			       "application of its ancestors; and it lacks most binaries");
	struct bh_report report = bh_begin_report(call);
	if (!call->is_json) {
		bh_report_tree(&report, tree, !call->operands[1]);
		return;
	}
	struct bh_json json = bh_begin_json(&report);
	bh_json_count(&json, "process_count", tree->sum.process_count);
	BH_JSON_ROWS(&json, "applications", application, tree->applications, call->limit);
	BH_JSON_ROWS(&json, "subtrees", subtree, tree->subtrees, call->limit);
	BH_JSON_ROWS(&json, "branches", branch, tree->branches, call->limit);
	bh_json_end(&json);
}

static struct bh_error *run(struct bh_invocation *call)
{
	BH_TRY(bh_open_source(call));
	struct bh_listing top = {0};
	if (call->operands[1])
		BH_TRY(bh_source_find(call->source, call->operands[1], &top));
	struct bh_reading_plan plan = {
		.processes = {.view = {.style = bh_style_of(call)}, .detail_bytes = BH_UNKNOWN}};
	struct bh_reading reading;
	struct bh_error *error = bh_reading_init(&reading, call->source, &plan, false);
	if (!error && top.pid && !bh_reading_process(&reading, top.pid))
		error = bh_error_create(BH_FAILED, "process %s ended before it could be read",
					bh_show_pid(reading.node, top.pid).text);
	if (!error) {
		struct bh_tree tree;
		bh_warn_of_estimates(&reading, true);
		bh_tree_init(&tree, &reading, top.pid);
		print(call, &tree);
		bh_tree_deinit(&tree);
	}
	bh_reading_deinit(&reading);
	return error;
}

const struct bh_command bh_tree_command = {
	.name = "tree",
	.usage = "SOURCE [PROCESS]",
	.summary = "memory by application and by supervisor",
	.details =
		"Each row has a process, or similar children of one, with all that they started. "
		"MEMORY\n"
		"is that of the processes, TABLES that of the ETS tables which they own, and "
		"BINARIES\n"
		"the live off-heap binaries of both. With a PROCESS, it shows what is under "
		"that.\n\n"
		"Examples:\n"
		"  beamheap tree 4121\n"
		"  beamheap tree myapp MyApp.Supervisor --limit 50\n",
	.operand_count = 2,
	.flag_sets = BH_FOR_ALL | BH_FOR_READING | BH_FOR_SHOWING,
	.run = run,
	.optional_count = 1,
};
