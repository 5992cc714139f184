#include "base/clock.h"
#include "cli/top/keys.h"
#include "cli/top/terminal.h"
#include "output/json/monitor.h"
#include "tables/cell.h"

#include <signal.h>
#include <unistd.h>

#define USUAL_INTERVAL BH_SECOND
#define LEAST_INTERVAL (50 * BH_MS)
#define LEDGER_PATIENCE (3 * BH_SECOND)

static struct bh_error *print_frame(struct bh_top *top)
{
	struct bh_invocation *call = top->call;
	if (call->is_json) {
		json_auto_t *frame =
			bh_json_monitor(&top->monitor, top->selection.key, call->limit);
		BH_AUTO_TEXT bh_text line = {0};
		bh_put_json(&line, frame, JSON_REAL_PRECISION(9));
		puts(bh_text_string(&line));
	} else {
		struct bh_page page = bh_console_page(stdout);
		bh_report_monitor(&page, &top->monitor, &top->selection, call->limit);
	}
	return fflush(stdout) ? bh_error_system("cannot write standard output") : NULL;
}

// The first reading has no growth, and is printed only if there is no other. The first frame waits
// a little for its ledger.
static struct bh_error *run_plainly(struct bh_top *top, bool is_once)
{
	uint64_t patience_ns = bh_now_ns() + top->every_ns + LEDGER_PATIENCE;
	uint32_t printed = 0;
	top->wants_ledger = true;
	for (bool goes_on = true; goes_on && !top->end;) {
		goes_on = bh_top_advance(top, -1);
		uint32_t count = top->monitor.resident.reading_count;
		bool is_early = count == 1 || (!top->next_ledger_ns && bh_now_ns() < patience_ns);
		if (top->end || top->monitor.phase != BH_AT_REST || count == printed ||
		    (is_early && goes_on))
			continue;
		BH_TRY(print_frame(top));
		printed = count;
		goes_on &= !is_once;
	}
	return NULL;
}

static struct bh_error *find_key(const char *name, enum bh_order_key *key)
{
	for (*key = 0; *key < BH_ORDER_KEYS; ++*key) {
		if (!name || !strcmp(name, bh_order_key_name(*key)))
			return NULL;
	}
	return bh_error_create(
		BH_USAGE, "top's --sort takes memory, growth, messages, binary or count, not '%s'",
		name);
}

static struct bh_error *open_node(struct bh_invocation *call)
{
	struct bh_options options = bh_gently(call->options);
	if (call->every_ns && call->every_ns < LEAST_INTERVAL)
		return bh_error_create(BH_USAGE, "--every takes %s or more",
				       bh_show_time(LEAST_INTERVAL).text);
	struct bh_operand operand = {0};
	if (!bh_operand_path(call->operands[0])) {
		struct bh_error *error = bh_operand_init(&operand, call->operands[0], &options);
		call->source = operand.source;
		return error;
	}
	return bh_error_hint(bh_error_create(BH_USAGE, "top needs a running node, and %s is a file",
					     call->operands[0]),
			     "`beamheap procs` and `beamheap ets` read a file, and `beamheap diff` "
			     "compares two.");
}

static struct bh_error *run(struct bh_invocation *call)
{
	struct bh_top top = {.call = call,
			     .every_ns = call->every_ns ? call->every_ns : USUAL_INTERVAL};
	BH_TRY(find_key(call->sort, &top.selection.key));
	BH_TRY(open_node(call));
	top.selection.view = call->group ? BH_VIEW_GROUPS : BH_VIEW_PROCESSES;
	top.end_ns = call->duration_ns ? bh_now_ns() + call->duration_ns : BH_UNKNOWN;
	snprintf(top.os_pid, sizeof(top.os_pid), "%d", (int)bh_source_facts(call->source)->os_pid);
	bh_monitor_init(&top.monitor, call->source, bh_style_of(call));
	bh_catch_signals();
	struct bh_error *error = NULL;
	bool is_watched = !call->is_json && isatty(STDOUT_FILENO);
	if (is_watched && bh_enter_screen(bh_console_page(stdout).has_colour)) {
		bh_run_screen(&top);
		bh_leave_screen();
	} else {
		signal(SIGPIPE, SIG_DFL); // as under `head`
		error = run_plainly(&top, !is_watched && !call->every_ns && !call->duration_ns);
	}
	bh_job_deinit(&top.ledger);
	bh_job_deinit(&top.descent);
	bh_monitor_deinit(&top.monitor);
	free(top.ledger_problem);
	return error ? error : top.end;
}

const struct bh_command bh_top_command = {
	.name = "top",
	.usage = "TARGET",
	.summary = "a live view of the ledger, processes, groups and tables",
	.details = "Shows sizes and growth each second, without stopping the node or needing a "
		   "scheduler to\n"
		   "answer. On a large node it reads less often, to stay under a tenth of a core. "
		   "Enter "
		   "looks\n"
		   "into a process or a table, within --max-pause; ? lists the keys. The SIZE of a "
		   "process "
		   "is\n"
		   "its heap, the binaries that it refers to, and 88 bytes for each message. "
		   "--sort takes\n"
		   "memory, growth, messages, binary or count.\n\n"
		   "Into a pipe, or with --json, it prints one reading; with --every or --for it "
		   "goes on.\n\n"
		   "Examples:\n"
		   "  beamheap top 4121\n"
		   "  beamheap top myapp --group --sort growth\n"
		   "  beamheap top 4121 --json --every 10s --for 10m > top.ndjson\n",
	.operand_count = 1,
	.flag_sets = BH_FOR_ALL | BH_FOR_READING | BH_FOR_SHOWING | BH_FOR_TOP,
	.run = run,
};
