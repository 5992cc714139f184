#include "analysis/rounds/rounds.h"
#include "cli/gate.h"

#define LEAST_READINGS 3
#define MOST_CALLS UINT32_MAX

static void print(struct bh_invocation *call, const struct bh_rounds *rounds)
{
	struct bh_report report = bh_begin_report(call);
	size_t round_count = rounds->tracks.reading_count - 1;
	if (call->is_json) {
		struct bh_json json = bh_begin_json(&report);
		bh_json_count(&json, "round_count", round_count);
		bh_json_count(&json, "call_count", rounds->call_count);
		BH_JSON_ROWS(&json, "findings", finding, rounds->findings, call->limit);
		bh_json_end(&json);
		return;
	}
	size_t count = rounds->findings.count;
	bh_page_line(&report.page, count ? BH_RED : BH_GREEN,
		     "%s grew in each of %zu rounds of %s%s.",
		     count ? bh_show_many(count, "thing", "things").text : "Nothing", round_count,
		     bh_show_many(rounds->call_count, "call", "calls").text,
		     call->left_out_count ? ", apart from what is ignored" : "");
	bh_report_findings(&report, &rounds->findings, 0);
}

// The source that was open stays so, in `*earlier`.
static struct bh_error *read_next(struct bh_invocation *call, struct bh_rounds *rounds,
				  struct bh_source **earlier)
{
	*earlier = call->source;
	call->source = NULL;
	call->operands[0] = call->operands[rounds->tracks.reading_count];
	BH_TRY(bh_open_source(call));
	rounds->style = bh_style_of(call);
	return bh_rounds_add(rounds, call->source);
}

static void warn_of(struct bh_invocation *call, struct bh_source *source)
{
	bh_source_conclude(source);
	BH_EACH(warning, *bh_source_warnings(source)) {
		BH_AUTO_FREE char *text =
			bh_format("in %s, %s", bh_source_argument(source), *warning);
		bh_console_warning(&call->console, text);
	}
}

static struct bh_error *judge(struct bh_invocation *call, struct bh_rounds *rounds,
			      struct bh_source *const *earlier)
{
	bh_rounds_judge(rounds);
	BH_TRY(bh_choose_findings(call, &rounds->findings, &rounds->last.reading));
	if (rounds->tracks.unread_count && !rounds->findings.count) {
		for (size_t i = 1; i < rounds->tracks.reading_count; i++)
			warn_of(call, earlier[i]);
		warn_of(call, call->source);
		return bh_error_hint(
			bh_error_create(BH_FAILED, "cannot tell whether anything leaks: a process "
						   "or a store is missing from a reading"),
			"Take the snapshots with --freeze, while no process is inside a NIF.");
	}
	print(call, rounds);
	return bh_conclude_check(call, &rounds->findings);
}

static struct bh_error *run(struct bh_invocation *call)
{
	if (!call->call_count || call->call_count > MOST_CALLS)
		return bh_error_create(BH_USAGE,
				       "rounds needs --calls N, the number of calls in each round");
	struct bh_rounds rounds = {.call_count = call->call_count};
	struct bh_source *earlier[BH_MOST_READINGS] = {0};
	struct bh_error *error = NULL;
	for (size_t i = 0; !error && i < BH_MOST_READINGS && call->operands[i]; i++)
		error = read_next(call, &rounds, &earlier[i]);
	if (!error)
		error = judge(call, &rounds, earlier);
	bh_rounds_deinit(&rounds);
	for (size_t i = 0; i < BH_MOST_READINGS; i++)
		bh_source_destroy(earlier[i]);
	return error;
}

const struct bh_command bh_rounds_command = {
	.name = "rounds",
	.usage = "SOURCE SOURCE SOURCE... --calls N",
	.summary = "what grows with the number of calls, however small it is",
	.details =
		"Takes three to eight snapshots of one node, with the same N calls of some\n"
		"function between each and the next. It reports what grew every time: by a byte\n"
		"for each call, or by one row, process or other thing for 50 calls. The package\n"
		"for Mix and rebar3 does all this in assert_no_leak.\n\n"
		"Examples:\n"
		"  beamheap rounds 0.snap 1.snap 2.snap 3.snap --calls 200 --check\n",
	.operand_count = BH_MOST_READINGS,
	.flag_sets = BH_FOR_ALL | BH_FOR_READING | BH_FOR_SHOWING | BH_FOR_ROUNDS,
	.run = run,
	.optional_count = BH_MOST_READINGS - LEAST_READINGS,
};
