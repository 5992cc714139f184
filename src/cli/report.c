#include "analysis/diff/compare.h"
#include "analysis/node/doubts.h"
#include "base/utf8.h"
#include "cli/cli.h"
#include "output/html/html.h"
#include "source/live/live.h"
#include "watch/summary/tell.h"

struct work {
	struct bh_invocation *call;
	const char *nodes[BH_SIDES], *trace, *recording;

	struct bh_excerpt excerpts[BH_SIDES];
	struct bh_source *old; // with two nodes
	struct bh_diff diff;
	struct bh_summary *summary; // with a recording
	struct bh_html html;
	struct bh_output output;
};

static struct bh_error *sort_operands(struct work *work)
{
	struct bh_invocation *call = work->call;
	for (size_t i = 0; i < BH_COUNT(call->operands) && call->operands[i]; i++) {
		const char *operand = call->operands[i];
		BH_TRY(bh_check_output(&(struct bh_invocation){.command = call->command,
							       .operands = {operand},
							       .is_json = call->is_json,
							       .output = call->output},
				       true));
		bool is_of_trace = false;
		BH_TRY(bh_look_for_trace(operand, &is_of_trace));
		const char **place = is_of_trace ? &work->trace
				     : bh_is_recording(operand)
					     ? &work->recording
					     : &work->nodes[work->nodes[BH_OLD] != NULL];
		if (*place)
			return bh_error_create(BH_USAGE,
					       "a report takes up to two nodes, one recording and "
					       "one trace, so %s is one too many",
					       operand);
		*place = operand;
	}
	return NULL;
}

static struct bh_error *add_trace(struct work *work)
{
	bool is_whole = false;
	BH_TRY(bh_html_trace(&work->html, bh_operand_path(work->trace), work->call->limit,
			     &is_whole));
	if (!is_whole)
		bh_console_warning(&work->call->console, "the trace is cut off before its summary");
	return NULL;
}

// Unless a node is given too, the snapshot that the summary read last is the one to explore: that
// of the whole node, if there is one.
static struct bh_error *add_recording(struct work *work)
{
	struct bh_invocation *call = work->call;
	struct bh_summary *summary = work->summary = bh_alloc(1, sizeof(*summary));
	struct bh_style style = bh_chosen_style(call);
	BH_TRY(bh_summary_init(summary, work->recording, call->incident, style, !call->syntax));
	bh_summary_tell(summary, &call->options);
	bh_summary_tell_others(summary, &call->options);
	bh_begin_report_about(call, summary->about, summary->style);
	bh_html_recording(&work->html, summary, call->limit);
	if (!work->nodes[0] && summary->snapshots.count)
		work->nodes[0] = BH_LAST(summary->snapshots);
	return NULL;
}

static struct bh_error *read_node(const struct work *work, struct bh_source *source,
				  struct bh_excerpt *excerpt)
{
	BH_TRY((work->old ? bh_excerpt_init_for_diff : bh_excerpt_init)(
		excerpt, source, bh_style_of(work->call), work->call->limit));
	bh_warn_of_estimates(&excerpt->verdict.reading, false);
	bh_warn_of_timers(&excerpt->verdict.reading);
	return NULL;
}

// The last source is the one that is explored, and stays open as the call's.
static struct bh_error *open_nodes(struct work *work)
{
	struct bh_invocation *call = work->call;
	for (size_t i = 0; i < BH_SIDES && work->nodes[i]; i++) {
		work->old = call->source;
		call->source = NULL;
		call->operands[0] = work->nodes[i];
		BH_TRY(bh_open_source(call));
	}
	return NULL;
}

// The order stays as it was given if a time is unknown, as a crash dump's is. A running node is
// never the older, whatever the clock of another machine wrote in a file.
static void put_older_first(struct work *work)
{
	struct bh_source *first = work->old;
	struct bh_source *second = work->call->source;
	uint64_t first_time = bh_source_facts(first)->taken_at;
	uint64_t second_time = bh_source_facts(second)->taken_at;
	if (first_time == BH_UNKNOWN || second_time == BH_UNKNOWN ||
	    bh_source_has(second, BH_HAS_PRESENT) ||
	    (first_time <= second_time && !bh_source_has(first, BH_HAS_PRESENT)))
		return;
	work->old = second;
	work->call->source = first;
	work->call->operands[0] = work->nodes[BH_OLD];
	bh_source_warn(first, "the two sources were swapped, since %s is older than %s",
		       bh_source_argument(second), bh_source_argument(first));
}

static struct bh_error *add_nodes(struct work *work)
{
	struct bh_invocation *call = work->call;
	struct bh_excerpt *old = &work->excerpts[BH_OLD];
	struct bh_excerpt *new = &work->excerpts[BH_NEW];
	BH_TRY(open_nodes(work));
	if (work->old) {
		put_older_first(work);
		BH_TRY(read_node(work, work->old, old));
		bh_conclude_old_source(call, work->old);
		bh_live_follow(call->source, work->old);
	}
	BH_TRY(read_node(work, call->source, new));
	if (work->old)
		BH_TRY(bh_compare_sides(&work->diff, &old->verdict, &new->verdict));
	// The summary has given the warnings of its own snapshots.
	if (work->summary && work->summary->snapshots.count &&
	    work->nodes[0] == BH_LAST(work->summary->snapshots))
		bh_source_conclude(call->source);
	else
		bh_begin_report(call);
	if (work->old)
		bh_html_growth(&work->html, &work->diff, call->limit);
	bh_html_node(&work->html, new);
	return NULL;
}

static void print(const struct work *work)
{
	const struct bh_invocation *call = work->call;
	if (call->is_json) {
		struct bh_json json;
		struct bh_description about = {.warnings = &(bh_strings){0}};
		if (call->source || work->summary)
			about = call->source
					? bh_describe_source(call->source, (struct bh_style){0})
					: work->summary->about;
		bh_json_begin(&json, stdout, &about, (struct bh_style){0});
		bh_json_string(&json, "file", call->output);
		bh_json_count(&json, "file_bytes", work->output.size_bytes);
		bh_json_end(&json);
	} else if (!work->output.is_stream) {
		struct bh_page page = bh_console_page(stdout);
		bh_page_line(&page, BH_PLAIN, "Wrote %s to %s; open it in a browser. It holds %s.",
			     bh_show_size(work->output.size_bytes).text, call->output,
			     work->html.has_data ? "samples of the data"
						 : "names and sizes, and no data");
	}
}

static struct bh_error *write_report(struct work *work)
{
	BH_TRY(sort_operands(work));
	if ((work->call->incident.id || work->call->incident.since_ns) && !work->recording)
		return bh_error_create(
			BH_USAGE, "--incident and --since need a folder from `beamheap watch`");
	BH_TRY(bh_output_init(&work->output, work->call->output));
	if (work->trace)
		BH_TRY(add_trace(work));
	if (work->recording)
		BH_TRY(add_recording(work));
	if (work->nodes[0])
		BH_TRY(add_nodes(work));
	BH_TRY(bh_html_write(&work->html, &work->output));
	BH_TRY(bh_output_commit(&work->output));
	print(work);
	return NULL;
}

static struct bh_error *run(struct bh_invocation *call)
{
	struct work work = {.call = call};
	bh_html_init(&work.html, call->show_data);
	struct bh_error *error = write_report(&work);
	bh_diff_deinit(&work.diff);
	for (size_t i = 0; i < BH_SIDES; i++)
		bh_excerpt_deinit(&work.excerpts[i]);
	bh_source_destroy(work.old);
	if (work.summary)
		bh_summary_deinit(work.summary);
	free(work.summary);
	bh_output_deinit(&work.output);
	bh_html_deinit(&work.html);
	return error;
}

const struct bh_command bh_report_command = {
	.name = "report",
	.usage = "SOURCE... -o FILE.html",
	.summary = "one web page to explore and to send",
	.details =
		"The page needs no network and no server. It opens on the verdict and the "
		"ledger, and\n"
		"leads to each process, table, binary and carrier. Two sources "
		"add what grew\n"
		"since the older; a folder from `watch` adds its incidents, and a trace its flame "
		"graphs.\n"
		"Long lists are cut, and the page says where; --limit 0 keeps them whole.\n\n"
		"Examples:\n"
		"  beamheap report 4121 -o node.html\n"
		"  beamheap report erl_crash.dump -o crash.html\n"
		"  beamheap report morning.snap 4121 -o growth.html\n"
		"  beamheap report /var/lib/beamheap -o spike.html\n"
		"  beamheap report 4121 leaks.trace -o leak.html\n",
	.operand_count = 8,
	.flag_sets = BH_FOR_ALL | BH_FOR_READING | BH_FOR_SHOWING | BH_FOR_REPORT,
	.run = run,
	.optional_count = 7,
};
