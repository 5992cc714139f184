#include "output/json/diff.h"
#include "analysis/diff/compare.h"
#include "cli/cli.h"
#include "source/live/live.h"
#include "source/open.h"

static void print(struct bh_invocation *call, const struct bh_diff *diff)
{
	bh_conclude_old_source(call, diff->sides[BH_OLD]->source);
	struct bh_report report = bh_begin_report(call);
	if (!call->is_json) {
		bh_report_diff(&report, diff);
		return;
	}
	struct bh_json json;
	bh_json_begin(&json, stdout, call->source, report.style);
	bh_json_diff(&json, diff, call->limit);
	bh_json_end(&json);
}

static struct bh_error *compare(struct bh_invocation *call, struct bh_source *old,
				struct bh_verdict sides[BH_SIDES], struct bh_diff *diff)
{
	struct bh_source *new = call->source;
	BH_TRY(bh_diff_check((struct bh_source *[]){old, new}));
	BH_TRY(bh_diff_read(&sides[BH_OLD], old, new, bh_style_of(call)));
	bh_live_follow(new, old);
	BH_TRY(bh_diff_read(&sides[BH_NEW], new, old, bh_style_of(call)));
	BH_TRY(bh_compare_sides(diff, &sides[BH_OLD], &sides[BH_NEW]));
	print(call, diff);
	return bh_conclude_check(call, diff->problem_count);
}

static struct bh_error *run(struct bh_invocation *call)
{
	if (!strcmp(call->operands[0], "-") && !strcmp(call->operands[1], "-"))
		return bh_error_create(BH_USAGE, "only one of OLD and NEW can be standard input");
	struct bh_source *old = NULL;
	struct bh_verdict sides[BH_SIDES] = {0};
	struct bh_diff diff = {0};
	struct bh_error *error = bh_source_open(call->operands[0], &call->options, &old);
	error = error ? error : bh_source_open(call->operands[1], &call->options, &call->source);
	error = error ? error : compare(call, old, sides, &diff);
	bh_diff_deinit(&diff);
	for (enum bh_side side = 0; side < BH_SIDES; side++)
		bh_verdict_deinit(&sides[side]);
	bh_source_destroy(old);
	return error;
}

const struct bh_command bh_diff_command = {
	"diff",
	"OLD NEW",
	"what grew between two sources",
	"Compares two sources of any kinds by ledger line, group, process, table, path and shape,\n"
	"and ranks what grew. They may be from before and after a restart: processes are then\n"
	"matched by name, label and group. `?` is what one side does not know, `-` what it does\n"
	"not have, and `~` an estimate.\n\n"
	"Examples:\n"
	"  beamheap snap 4121 -o morning.snap; sleep 3600; beamheap diff morning.snap 4121\n"
	"  beamheap diff before-deploy.snap after-deploy.snap --check\n"
	"  beamheap diff healthy.snap erl_crash.dump\n",
	2,
	BH_FOR_ALL | BH_FOR_READING | BH_FOR_SHOWING | BH_FOR_DIFF,
	run,
};
