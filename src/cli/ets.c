#include "analysis/node/doubts.h"
#include "cli/cli.h"
#include "output/json/stores.h"

static void print(struct bh_invocation *call, struct bh_reading *reading)
{
	bh_warn_of_estimates(reading, false);
	if (bh_source_has(call->source, BH_HAS_CRASH))
		bh_source_warn(call->source, "a crash dump has the sizes of tables, but neither "
					     "their rows nor their binaries");
	struct bh_report report = bh_begin_report(call);
	if (call->is_json) {
		struct bh_json json = bh_begin_json(&report);
		bh_json_tables(&json, reading, call->limit);
		bh_json_end(&json);
	} else if (reading->plan.table) {
		bh_report_table(&report, reading->tables.at);
	} else {
		bh_report_tables(&report, reading);
	}
}

static struct bh_error *run(struct bh_invocation *call)
{
	BH_TRY(bh_open_source(call));
	struct bh_reading_plan plan = {.processes = {.view = {.style = bh_style_of(call),
							      .limit = call->limit,
							      .depth = (unsigned)call->depth,
							      .is_for_people = !call->is_json},
						     .detail_bytes = BH_UNKNOWN},
				       .only_tables = true,
				       .table = call->operands[1]};
	return bh_with_reading(call, &plan, print);
}

const struct bh_command bh_ets_command = {
	.name = "ets",
	.usage = "SOURCE [TABLE]",
	.summary = "ETS tables, or what the rows of one are made of",
	.details = "MEMORY and ROWS are what ets:info says. BINARIES are the off-heap binaries in "
		   "the rows,\n"
		   "which it leaves out. TABLE is a name or an id; private tables are read like "
		   "any other.\n"
		   "In a path, row.2 is the second element of each row.\n\n"
		   "Examples:\n"
		   "  beamheap ets 4121\n"
		   "  beamheap ets myapp MyApp.Cache\n"
		   "  beamheap ets node.snap '#Ref<0.1.2.3>' --show-data\n",
	.operand_count = 2,
	.flag_sets = BH_FOR_ALL | BH_FOR_READING | BH_FOR_SHOWING,
	.run = run,
	.optional_count = 1,
};
