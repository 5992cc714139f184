#include "analysis/node/doubts.h"
#include "cli/cli.h"
#include "output/json/stores.h"

static void print(struct bh_invocation *call, struct bh_reading *reading)
{
	bh_warn_of_estimates(reading, true);
	bh_warn_of_unwritten(reading);
	struct bh_report report = bh_begin_report(call);
	if (!call->is_json) {
		bh_report_binaries(&report, reading);
		return;
	}
	struct bh_json json = bh_begin_json(&report);
	bh_json_binaries(&json, reading);
	bh_json_end(&json);
}

static struct bh_error *run(struct bh_invocation *call)
{
	BH_TRY(bh_open_source(call));
	struct bh_reading_plan plan = {
		.processes = {.view = {.style = bh_style_of(call), .limit = call->limit},
			      .detail_bytes = BH_UNKNOWN,
			      .may_add_up = true},
		.with_binary_rows = true};
	return bh_with_reading(call, &plan, print);
}

const struct bh_command bh_bins_command = {
	.name = "bins",
	.usage = "SOURCE",
	.summary = "off-heap binaries, each once, with all that hold it",
	.details = "USED is how much of a binary its holders can still reach; the rest is pinned "
		   "by their\n"
		   "slices, or is SPARE room for appending. A dead binary only waits for its "
		   "holders to\n"
		   "collect. Holders are processes, tables, persistent terms, timers, ports and "
		   "modules.\n\n"
		   "Examples:\n"
		   "  beamheap bins 4121\n"
		   "  beamheap bins node.snap --limit 0 --json\n",
	.operand_count = 1,
	.flag_sets = BH_FOR_ALL | BH_FOR_READING | BH_FOR_SHOWING,
	.run = run,
};
