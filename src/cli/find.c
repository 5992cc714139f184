#include "cli/cli.h"
#include "output/text/matches.h"

static void print(struct bh_invocation *call, struct bh_search *search,
		  const struct bh_needle *needle)
{
	struct bh_report report = bh_begin_report(call);
	report.spelling.reading = &search->owners;
	if (!call->is_json) {
		bh_report_matches(&report, search, needle);
		return;
	}
	struct bh_json json = bh_begin_json(&report);
	json.spelling.reading = &search->owners;
	bh_json_count(&json, "owner_count", search->owner_count);
	bh_json_count(&json, "match_count", search->matches.count);
	BH_JSON_ROWS(&json, "matches", match, search->matches, call->limit);
	bh_json_end(&json);
}

static struct bh_error *look_for(struct bh_invocation *call, const struct bh_needle *needle)
{
	BH_TRY(bh_open_source(call));
	struct bh_search search;
	struct bh_style style = bh_style_of(call);
	style.names_variables = !call->is_json;
	struct bh_error *error = bh_search_init(&search, call->source, needle, style);
	if (!error)
		print(call, &search, needle);
	bh_search_deinit(&search);
	return error;
}

static struct bh_error *run(struct bh_invocation *call)
{
	const char *what = call->operands[1];
	if (!what == !call->shape || (what && !*what))
		return bh_error_create(BH_USAGE, "find takes either a value or --shape SHAPE");
	struct bh_needle needle;
	struct bh_error *error =
		what ? bh_needle_init(&needle, what) : bh_needle_init_shape(&needle, call->shape);
	if (!error)
		error = look_for(call, &needle);
	bh_needle_deinit(&needle);
	return error;
}

const struct bh_command bh_find_value_command = {
	.name = "find",
	.usage = "SOURCE WHAT | SOURCE --shape SHAPE",
	.summary = "who holds a value, a text, or terms of a shape",
	.details =
		"It searches processes, mailboxes, tables, persistent terms, timers and literals.\n"
		"WHAT is a term in Erlang's or Elixir's notation, with _ for any part. In double\n"
		"quotes it is text that a binary or a string contains. A bare word is both an "
		"atom\n"
		"and such a text. No data is printed without --show-data.\n\n"
		"Examples:\n"
		"  beamheap find 4121 200417\n"
		"  beamheap find myapp alice@example.com --show-data\n"
		"  beamheap find node.snap '<0.105.0>'\n"
		"  beamheap find myapp --shape '%MyApp.User{}'\n",
	.operand_count = 2,
	.flag_sets = BH_FOR_ALL | BH_FOR_READING | BH_FOR_SHOWING | BH_FOR_FIND,
	.run = run,
	.optional_count = 1,
};
