#include "cli/cli.h"
#include "output/text/values.h"

#include <unistd.h>

#define USUAL_BYTES BH_MIB

static void print(struct bh_invocation *call, const struct bh_values *values, bool is_one_asked)
{
	struct bh_report report = bh_begin_report(call);
	if (!call->is_json) {
		bh_report_values(&report, values, is_one_asked, isatty(STDOUT_FILENO));
		return;
	}
	struct bh_json json = bh_begin_json(&report);
	bh_json_count(&json, "value_count", values->count);
	BH_JSON_ROWS(&json, "values", value, values->rows, 0);
	bh_json_end(&json);
}

// Of the path and the key, at most one is set.
static struct bh_error *get(struct bh_invocation *call, const struct bh_path *path,
			    const struct bh_pattern *key)
{
	BH_TRY(bh_open_source(call));
	struct bh_listing listing;
	if (!call->table)
		BH_TRY(bh_source_find(call->source, call->operands[1], &listing));
	// The text is for people, in JSON too.
	struct bh_values values = {.style = bh_style_of(call),
				   .limit = call->limit,
				   .most_bytes = call->max_size_bytes == BH_UNKNOWN
							 ? USUAL_BYTES
							 : call->max_size_bytes};
	values.style.is_elixir |= !call->syntax && bh_source_facts(call->source)->is_elixir;
	struct bh_error *error = call->table ? bh_get_rows(&values, call->source, call->table, key)
					     : bh_get_values(&values, call->source, listing, path);
	if (!error)
		print(call, &values,
		      path ? !bh_path_has_step(path, BH_EACH_STEP, 0)
			   : key || (values.rows.count && !strcmp(values.rows.at->path, "state")));
	bh_values_deinit(&values);
	return error;
}

static struct bh_error *run(struct bh_invocation *call)
{
	const char *text = call->operands[call->table ? 1 : 2];
	if (call->table ? call->operands[2] != NULL : !call->operands[1])
		return bh_error_create(BH_USAGE, "usage: beamheap get %s", call->command->usage);
	if (!call->max_size_bytes)
		return bh_error_create(BH_USAGE, "--max-size takes a size above 0");
	if (!text)
		return get(call, NULL, NULL);
	struct bh_path path = {0};
	struct bh_pattern key = {0};
	struct bh_error *error =
		call->table ? bh_pattern_init(&key, text) : bh_path_init(&path, text);
	if (!error)
		error = call->table ? get(call, NULL, &key) : get(call, &path, NULL);
	bh_path_deinit(&path);
	bh_pattern_deinit(&key);
	return error;
}

const struct bh_command bh_get_command = {
	.name = "get",
	.usage = "SOURCE PROCESS [PATH] | SOURCE --table TABLE [KEY]",
	.summary = "prints a value of a process, or a row of a table",
	.details = "The process is not asked, so it may be busy or stuck. Without a PATH, it "
		   "prints a\n"
		   "server's state, or else all that the process holds. In a path, [200417] is the "
		   "entry\n"
		   "with that key, or that element of a list, from 1. This command prints data "
		   "with no\n"
		   "flag; only cookies need --show-data.\n\n"
		   "Examples:\n"
		   "  beamheap get myapp MyApp.Sessions 'state.by_user[200417]'\n"
		   "  beamheap get 4121 event_sink 'mailbox[1]'\n"
		   "  beamheap get node.snap --table query_cache '\"abc\"'\n",
	.operand_count = 3,
	.flag_sets = BH_FOR_ALL | BH_FOR_READING | BH_FOR_SHOWING | BH_FOR_GET,
	.run = run,
	.optional_count = 2,
};
