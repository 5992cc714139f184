#include "output/json/diff.h"
#include "analysis/diff/compare.h"
#include "cli/gate.h"
#include "paste/diff.h"
#include "paste/open.h"
#include "source/live/live.h"

struct comparison {
	struct bh_operand old;
	struct bh_verdict sides[BH_SIDES];
	struct bh_diff diff;
};

static void print(struct bh_invocation *call, const struct bh_description *old,
		  const struct bh_diff *diff)
{
	struct bh_report report = bh_begin_report(call);
	if (!call->is_json) {
		bh_report_diff(&report, old, diff);
		return;
	}
	struct bh_json json = bh_begin_json(&report);
	bh_json_diff(&json, old, diff, call->limit);
	bh_json_end(&json);
}

static struct bh_error *compare_nodes(struct bh_invocation *call, struct comparison *comparison)
{
	struct bh_source *old = comparison->old.source;
	struct bh_verdict *sides = comparison->sides;
	uint64_t threshold_bytes = call->selection.threshold_bytes;
	BH_TRY(bh_diff_read(&sides[BH_OLD], old, call->source, bh_style_of(call), threshold_bytes));
	bh_live_follow(call->source, old);
	BH_TRY(bh_diff_read(&sides[BH_NEW], call->source, old, bh_style_of(call), threshold_bytes));
	BH_TRY(bh_compare_sides(&comparison->diff, &sides[BH_OLD], &sides[BH_NEW]));
	bh_conclude_old_source(call, old);
	return NULL;
}

static struct bh_error *compare(struct bh_invocation *call, struct comparison *comparison)
{
	struct bh_operand *old = &comparison->old;
	const char *old_argument = call->operands[0];
	BH_TRY(bh_operand_init(old, old_argument, &call->options));
	call->operands[0] = call->operands[1];
	BH_TRY(bh_open_source_or_paste(call));
	if (!old->paste != !call->paste)
		return bh_error_hint(
			bh_error_create(BH_FAILED,
					"%s is pasted instrument output, whose ranges of block "
					"sizes can be compared only with another paste",
					old->paste ? old_argument : call->operands[1]),
			"Give two pastes, or two of: a running node, a snapshot, a core, a crash "
			"dump.");
	if (old->paste)
		bh_compare_pastes(&comparison->diff, old->paste, call->paste, bh_style_of(call));
	else
		BH_TRY(compare_nodes(call, comparison));
	BH_TRY(bh_choose_findings(call, &comparison->diff.findings,
				  old->paste ? NULL : &comparison->sides[BH_NEW].reading));
	struct bh_description about = old->paste
					      ? bh_describe_paste(old->paste)
					      : bh_describe_source(old->source, bh_style_of(call));
	print(call, &about, &comparison->diff);
	return bh_conclude_check(call, &comparison->diff.findings);
}

static struct bh_error *run(struct bh_invocation *call)
{
	if (!strcmp(call->operands[0], "-") && !strcmp(call->operands[1], "-"))
		return bh_error_create(BH_USAGE, "only one of OLD and NEW can be standard input");
	struct comparison comparison = {0};
	struct bh_error *error = compare(call, &comparison);
	bh_diff_deinit(&comparison.diff);
	for (enum bh_side side = 0; side < BH_SIDES; side++)
		bh_verdict_deinit(&comparison.sides[side]);
	bh_operand_deinit(&comparison.old);
	return error;
}

const struct bh_command bh_diff_command = {
	.name = "diff",
	.usage = "OLD NEW",
	.summary = "what grew between two sources",
	.details = "Compares two sources of any kinds by ledger line, group, process, table, path "
		   "and shape,\n"
		   "and ranks what grew. They may be from before and after a restart: processes "
		   "are then\n"
		   "matched by name, label and group. `?` is what one side does not know, `-` what "
		   "it does\n"
		   "not have, and `~` an estimate.\n\n"
		   "Examples:\n"
		   "  beamheap snap 4121 -o morning.snap; sleep 3600; beamheap diff morning.snap "
		   "4121\n"
		   "  beamheap diff before-deploy.snap after-deploy.snap --check\n"
		   "  beamheap diff healthy.snap erl_crash.dump\n",
	.operand_count = 2,
	.flag_sets = BH_FOR_ALL | BH_FOR_READING | BH_FOR_SHOWING | BH_FOR_DIFF,
	.run = run,
};
