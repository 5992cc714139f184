#include "cli/cli.h"

static struct bh_error *run(struct bh_invocation *call)
{
	bh_node_rows rows = {0};
	bh_nodes_list(&call->options, &rows);
	struct bh_report report = bh_begin_report_about(
		call, (struct bh_description){.warnings = &(bh_strings){0}}, bh_chosen_style(call));
	if (call->is_json) {
		struct bh_json json = bh_begin_json(&report);
		BH_JSON_ROWS(&json, "nodes", node, rows, 0);
		bh_json_end(&json);
	} else {
		bh_report_nodes(&report, &rows);
	}
	bh_node_rows_deinit(&rows);
	return NULL;
}

const struct bh_command bh_nodes_command = {
	.name = "nodes",
	.usage = "",
	.summary = "the VMs on this machine, containers included",
	.details = "Lists the running VMs, largest first, and says why any cannot be read. This is "
		   "also\n"
		   "what `beamheap` alone does.\n\n"
		   "Examples:\n"
		   "  beamheap\n"
		   "  sudo beamheap nodes --json\n",
	.operand_count = 0,
	.flag_sets = BH_FOR_ALL,
	.run = run,
};
