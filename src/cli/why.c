#include "analysis/diagnosis/growth/sampling.h"
#include "analysis/diagnosis/judge.h"
#include "cli/gate.h"
#include "cli/paste.h"
#include "output/json/recording.h"
#include "output/json/stores.h"
#include "output/text/recording.h"
#include "source/live/live.h"
#include "watch/summary/tell.h"

static void print(struct bh_invocation *call, const struct bh_verdict *verdict)
{
	struct bh_report report = bh_begin_report(call);
	if (!call->is_json) {
		bh_report_verdict(&report, verdict);
		return;
	}
	struct bh_json json = bh_begin_json(&report);
	bh_json_count(&json, "rss_bytes", bh_source_facts(call->source)->rss_bytes);
	bh_json_count(&json, "process_count", verdict->reading.processes.process_count);
	if (bh_source_has(call->source, BH_HAS_CRASH))
		bh_json_object(&json, "crash", &bh_crash_table, &verdict->death);
	if (verdict->series) {
		bh_json_value(&json, "over_ms", json_real((double)bh_elapsed_ns(verdict) / BH_MS));
		bh_json_count(&json, "rss_before_bytes", verdict->series->rss_bytes);
	}
	if (verdict->reading.stores)
		bh_json_ledger(&json, &verdict->reading);
	BH_JSON_ROWS(&json, "findings", finding, verdict->findings, call->limit);
	bh_json_words(&json, "unjudged", verdict->unjudged.at, verdict->unjudged.count);
	bh_json_end(&json);
}

static struct bh_verdict_plan plan_for(const struct bh_invocation *call)
{
	struct bh_verdict_plan plan = bh_usual_plan(bh_style_of(call));
	plan.threshold_bytes = call->selection.threshold_bytes;
	plan.may_drop_minors =
		!call->over_ns && !call->selection.only.count && !call->selection.ignored.count;
	return plan;
}

static struct bh_error *open_again(struct bh_invocation *call)
{
	uint64_t os_pid = bh_source_facts(call->source)->os_pid;
	bh_source_destroy(call->source);
	call->source = NULL;
	BH_TRY(bh_open_source(call));
	if (!bh_source_has(call->source, BH_HAS_PRESENT) ||
	    bh_source_facts(call->source)->os_pid != os_pid)
		return bh_error_create(BH_FAILED, "%s restarted between the two readings",
				       call->operands[0]);
	return NULL;
}

// The samples never stop or park a thread of the node.
static struct bh_error *take_samples(struct bh_invocation *call, struct bh_sampling *sampling)
{
	struct bh_options options = call->options;
	call->options.max_pause_ns = call->options.max_park_ns = 0;
	call->options.freeze = false;
	struct bh_error *error = open_again(call);
	call->options = options;
	return error ? error : bh_sample_for(sampling, call->source, call->over_ns);
}

// Leaves the source open again, as it is once the time is up.
static struct bh_error *wait_for_growth(struct bh_invocation *call, struct bh_sampling *sampling)
{
	if (call->paste || !bh_source_has(call->source, BH_HAS_PRESENT))
		return bh_error_create(BH_USAGE, "--over needs a running node, and %s is a file",
				       call->operands[0]);
	// The two readings share one budget, and the first may use half of that for parking.
	bh_live_capture(call->source)->pauses.budget.max_park_ns /= 2;
	struct bh_verdict first = {0};
	struct bh_verdict_plan plan = plan_for(call);
	plan.is_first = true;
	struct bh_error *error = bh_judge_as_planned(&first, call->source, &plan, NULL);
	if (!error)
		bh_sampling_init(sampling, &first);
	bh_verdict_deinit(&first);
	BH_TRY(error);
	struct bh_pause_budget spent = bh_live_capture(call->source)->pauses.budget;
	BH_TRY(take_samples(call, sampling));
	BH_TRY(open_again(call));
	bh_live_inherit_holds(call->source, &spent);
	return NULL;
}

static void print_summary(struct bh_invocation *call, struct bh_summary *summary)
{
	struct bh_report report = bh_begin_report_about(call, summary->about, summary->style);
	if (!call->is_json) {
		bh_report_summary(&report, summary);
		return;
	}
	struct bh_json json = bh_begin_json(&report);
	bh_json_story(&json, summary, call->limit);
	bh_json_incidents(&json, summary, call->limit);
	bh_json_end(&json);
}

// The worst incident may have nobody to blame, where a milder one has.
static struct bh_error *check_others(struct bh_invocation *call, struct bh_summary *summary)
{
	for (size_t i = 1; i < summary->overview->rows.count && !call->status; i++) {
		struct bh_summary *other = bh_summary_add_aside(summary, i);
		bh_summary_tell(other, &call->options);
		bh_select(&other->findings, &call->selection, NULL);
		BH_TRY(bh_conclude_check(call, &other->findings));
		if (call->status)
			bh_page_line(&call->console.page, BH_PLAIN,
				     "beamheap: --check fails for incident %s", other->id);
	}
	return NULL;
}

static struct bh_error *tell_summary(struct bh_invocation *call)
{
	if (call->over_ns)
		return bh_error_create(BH_USAGE, "--over needs a running node, and %s is a folder",
				       call->operands[0]);
	struct bh_style style = bh_chosen_style(call);
	struct bh_summary summary;
	struct bh_error *error = bh_summary_init(&summary, call->operands[0], call->incident, style,
						 !call->syntax && !call->is_json);
	if (!error) {
		bh_summary_tell(&summary, &call->options);
		error = bh_choose_findings(call, &summary.findings, NULL);
	}
	if (!error) {
		print_summary(call, &summary);
		error = bh_conclude_check(call, &summary.findings);
	}
	if (!error && !call->incident.id && (call->check || call->fail_on))
		error = check_others(call, &summary);
	bh_summary_deinit(&summary);
	return error;
}

static struct bh_error *run(struct bh_invocation *call)
{
	if (bh_is_recording(call->operands[0]))
		return tell_summary(call);
	if (call->incident.id || call->incident.since_ns)
		return bh_error_create(
			BH_USAGE, "--incident and --since need a folder from `beamheap watch`");
	BH_TRY(bh_open_source_or_paste(call));
	if (call->paste && !call->over_ns)
		return bh_answer_paste(call, true);
	struct bh_sampling sampling = {0};
	struct bh_verdict verdict = {0};
	struct bh_error *error = call->over_ns ? wait_for_growth(call, &sampling) : NULL;
	if (!error) {
		struct bh_verdict_plan plan = plan_for(call);
		error = bh_judge_as_planned(&verdict, call->source, &plan,
					    call->over_ns ? &sampling.series : NULL);
	}
	if (!error)
		error = bh_choose_findings(call, &verdict.findings, &verdict.reading);
	if (!error) {
		print(call, &verdict);
		error = bh_conclude_check(call, &verdict.findings);
	}
	bh_verdict_deinit(&verdict);
	bh_sampling_deinit(&sampling);
	return error;
}

const struct bh_command bh_why_command = {
	.name = "why",
	.usage = "SOURCE",
	.summary = "where the memory is and what to do about it (the default)",
	.details =
		"Says what takes the memory, why it is still there and what to do, and then "
		"accounts for\n"
		"all of the resident memory. A PROBLEM is proved by the evidence. A SUSPECT is "
		"large and\n"
		"not known to be bounded; --over watches the node to settle that. The word `why` "
		"may be\n"
		"left out.\n\n"
		"Examples:\n"
		"  beamheap 4121\n"
		"  beamheap 4121 --over 10s\n"
		"  beamheap why myapp@prod1 --check\n"
		"  beamheap why myapp --threshold 1M --only slices --check\n"
		"  beamheap why node.snap --json\n"
		"  beamheap why recording            a folder from `watch`: its worst incident\n"
		"  beamheap why recording --incident 2\n"
		"  beamheap why erl_crash.dump       or a core\n"
		"  beamheap why allocations.txt      what instrument:allocations() printed\n",
	.operand_count = 1,
	.flag_sets = BH_FOR_ALL | BH_FOR_READING | BH_FOR_SHOWING | BH_FOR_WHY,
	.run = run,
};
