#include "cli/cli.h"
#include "cli/paste.h"

static void print(struct bh_invocation *call, const struct bh_verdict *verdict)
{
	struct bh_report report = bh_begin_report(call);
	if (!call->is_json) {
		bh_report_verdict(&report, verdict);
		return;
	}
	struct bh_json json;
	bh_json_begin(&json, stdout, call->source, report.style);
	bh_json_value(&json, "rss_bytes", bh_json_number(call->source->facts.rss_bytes));
	bh_json_value(&json, "process_count", bh_json_number(verdict->census.rows.count));
	BH_JSON_ROWS(&json, "findings", bh_finding_columns, verdict->findings, call->limit);
	bh_json_end(&json);
}

static struct bh_error *run(struct bh_invocation *call)
{
	BH_TRY(bh_open_any_source(call));
	if (call->source->paste)
		return bh_answer_paste(call, true);
	struct bh_verdict verdict;
	struct bh_error *error = bh_verdict_init(&verdict, call->source, bh_style_of(call));
	if (!error)
		print(call, &verdict);
	if (call->check && verdict.problem_count)
		call->status = BH_EXIT_PROBLEM;
	bh_verdict_deinit(&verdict);
	return error;
}

const struct bh_command bh_why_command = {
	"why",
	"SOURCE",
	"where the memory is and what to do about it (the default)",
	"Reads every process and ranks what it finds: backlogs, garbage, copies, piled-up\n"
	"monitors, large holders and crowds. Each finding ends with a remedy and the command\n"
	"that digs deeper. The word `why` may be left out.\n\n"
	"Examples:\n"
	"  beamheap 4121\n"
	"  beamheap why myapp@prod1 --check\n"
	"  beamheap why node.snap --json\n"
	"  beamheap why allocations.txt      what instrument:allocations() printed\n",
	1,
	BH_FOR_ALL | BH_FOR_READING | BH_FOR_SHOWING | BH_FOR_WHY,
	run,
};
