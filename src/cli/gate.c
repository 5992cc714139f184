#include "cli/gate.h"

static struct bh_error *refuse(const char *flag, const char *word, bool has_node)
{
	return bh_error_hint(
		bh_error_create(BH_USAGE, "%s %s: %s", flag, word,
				has_node ? "there is no such kind or cause, and the node has no "
					   "such process, table or application"
					 : "there is no such kind or cause, and this source cannot "
					   "be searched for a process or an application"),
		"The last line of a finding has its kind and its cause. `beamheap procs`, `ets` "
		"and "
		"`tree` list the other names.");
}

// A misspelt --only would pass every check. What is to be ignored may just have ended.
struct bh_error *bh_choose_findings(struct bh_invocation *call, bh_findings *findings,
				    struct bh_reading *reading)
{
	BH_EACH(word, call->selection.only) {
		if (!bh_names_something(*word, findings, reading))
			return refuse("--only", *word, reading);
	}
	BH_EACH(word, call->selection.ignored) {
		if (bh_names_something(*word, findings, reading))
			continue;
		BH_AUTO_FREE char *text =
			bh_format("--ignore %s: nothing here has that name", *word);
		bh_console_warning(&call->console, text);
	}
	call->left_out_count = bh_select(findings, &call->selection, reading);
	return NULL;
}

struct bh_error *bh_conclude_check(struct bh_invocation *call, const bh_findings *findings)
{
	if (!call->check && !call->fail_on)
		return NULL;
	bool fails_on_suspects = call->fail_on && !strcmp(call->fail_on, "suspect");
	if (bh_count_grade(findings, BH_PROBLEM) ||
	    (fails_on_suspects && bh_count_grade(findings, BH_SUSPECT)))
		call->status = BH_EXIT_PROBLEM;
	else if (call->source && bh_source_has(call->source, BH_HAS_NODE) &&
		 !bh_source_has(call->source, BH_HAS_EVERY_PROCESS))
		return bh_error_create(
			BH_FAILED,
			"--check cannot pass: %s lacks some of the node's processes, or all",
			bh_source_argument(call->source));
	return NULL;
}
