#include "analysis/node/doubts.h"
#include "cli/cli.h"
#include "cli/paste.h"
#include "output/json/stores.h"

static void print(struct bh_invocation *call, struct bh_reading *reading)
{
	bh_warn_of_timers(reading);
	struct bh_report report = bh_begin_report(call);
	if (!call->is_json) {
		bh_report_memory(&report, reading);
		return;
	}
	struct bh_json json = bh_begin_json(&report);
	bh_json_memory(&json, reading, call->limit);
	bh_json_end(&json);
}

static struct bh_error *run(struct bh_invocation *call)
{
	BH_TRY(bh_open_source_or_paste(call));
	if (call->paste)
		return bh_answer_paste(call, false);
	return bh_with_reading(
		call,
		&(struct bh_reading_plan){.processes = {.view = {.style = bh_style_of(call)},
							.detail_bytes = BH_UNKNOWN,
							.may_add_up = true}},
		print);
}

const struct bh_command bh_memory_command = {
	.name = "memory",
	.usage = "SOURCE",
	.summary = "the ledger in full, allocators, carriers and the smaller stores",
	.details =
		"Each line of the ledger is measured as the resident bytes of known addresses. "
		"Then come\n"
		"the figures of erlang:memory(), the allocators and their carriers, who pins the "
		"emptiest,\n"
		"the blocks that nothing refers to, allocation tags, persistent terms, timers, "
		"ports, NIF\n"
		"resources, modules and atoms.\n\n"
		"Examples:\n"
		"  beamheap memory 4121 --limit 5\n"
		"  beamheap memory allocations.txt\n",
	.operand_count = 1,
	.flag_sets = BH_FOR_ALL | BH_FOR_READING | BH_FOR_SHOWING,
	.run = run,
};
