#include "cli/cli.h"

static struct bh_error *run(struct bh_invocation *call)
{
	bh_node_rows rows = {0};
	bh_nodes_list(&call->options, &rows);
	if (call->is_json) {
		struct bh_json json;
		bh_json_begin(&json, stdout, NULL, (struct bh_style){0});
		BH_JSON_ROWS(&json, "nodes", bh_node_columns, rows, 0);
		bh_json_end(&json);
	} else {
		struct bh_page page = bh_console_page(stdout);
		bh_report_nodes(&page, &rows);
	}
	bh_node_rows_deinit(&rows);
	return NULL;
}

const struct bh_command bh_nodes_command = {
	"nodes",
	"",
	"the VMs on this machine, containers included",
	"Lists the running VMs, largest first, and says why any cannot be read. This is also\n"
	"what `beamheap` alone does.\n\n"
	"Examples:\n"
	"  beamheap\n"
	"  sudo beamheap nodes --json\n",
	0,
	BH_FOR_ALL,
	run,
};
