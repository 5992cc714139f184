#include "output/text/trace.h"
#include "base/clock.h"
#include "base/file.h"
#include "cli/cli.h"
#include "cli/max_memory.h"
#include "pace/pace.h"
#include "tables/cell.h"
#include "trace/fields.h"
#include "trace/image.h"
#include "trace/tracer.h"

#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define DEFAULT_MIN_BYTES (10 * BH_MIB)
#define DEFAULT_HOLD (30 * BH_SECOND)
#define SIGNAL_STATUS 128
#define COMMAND_STEP (20 * BH_MS)

struct printer {
	struct bh_invocation *call;
	struct bh_trace_report report;
	struct bh_output file;
	bool is_file_printed; // it is standard output, which then gets nothing else
	char kind[16];        // of the last event
	uint64_t run;         // how many of that kind have come in a row
	uint64_t event_ms,
		event_ns; // of the last that had a time: by the trace's clock, and by ours
};

// --limit cuts the lists of the summary, and no other event, and never the file.
static bool is_shown(struct printer *printer, const char *kind)
{
	printer->run = strcmp(kind, printer->kind) ? 1 : printer->run + 1;
	snprintf(printer->kind, sizeof(printer->kind), "%s", kind);
	bool is_row = !strcmp(kind, "site") || !strcmp(kind, "leak") || !strcmp(kind, "peak");
	uint64_t limit = printer->call->limit;
	if (is_row && limit && printer->run == limit + 1 && !printer->call->is_json)
		bh_page_line(&printer->report.page, BH_DIM,
			     "  There are more; --limit 0 shows them all.");
	return !is_row || !limit || printer->run <= limit;
}

static struct bh_error *print_event(void *context, json_t *event)
{
	struct printer *printer = context;
	struct bh_invocation *call = printer->call;
	bool is_printed = is_shown(printer, bh_traced_text(event, "event").at);
	BH_AUTO_TEXT bh_text line = {0};
	if (call->output || call->is_json)
		bh_put_json(&line, event, JSON_COMPACT);
	bh_text_add(&line, "\n");
	if (call->output)
		BH_TRY(bh_output_write(&printer->file, line.at, line.count));
	if (is_printed && call->is_json)
		fputs(bh_text_string(&line), stdout);
	else if (is_printed && !printer->is_file_printed)
		bh_report_event(&printer->report, event);
	if (bh_traced_number(event, "time_ms") != BH_UNKNOWN) {
		printer->event_ms = bh_traced_number(event, "time_ms");
		printer->event_ns = bh_now_ns();
	}
	// A reader that has gone ends the trace, through is_cancelled.
	fflush(stdout);
	const json_t *warnings = json_object_get(event, "warnings");
	for (size_t i = 0; i < json_array_size(warnings); i++) {
		const char *warning = json_string_value(json_array_get(warnings, i));
		bh_console_warning(&call->console, warning ? warning : "?");
	}
	return NULL;
}

// A port that is closed, or `head`, gives no other sign while there is nothing to print.
static bool is_cancelled(void *context)
{
	struct printer *printer = context;
	// Repeats that were held back must not wait for another event.
	bh_report_repeats(&printer->report,
			  printer->event_ms + (bh_now_ns() - printer->event_ns) / BH_MS);
	fflush(stdout);
	return bh_caught_signal() || ferror(stdout) ||
	       poll(&(struct pollfd){STDOUT_FILENO}, 1, 0) > 0;
}

static struct bh_error *parse_types(const char *list, uint32_t *allocators)
{
	*allocators = list ? 0 : (1U << BH_ALLOCATORS) - 1;
	for (const char *at = list; at; at = strchr(at, ',') ? strchr(at, ',') + 1 : NULL) {
		uint32_t more = bh_allocators_of_type((struct bh_bytes){at, strcspn(at, ",")});
		*allocators |= more;
		if (!more)
			return bh_error_create(BH_USAGE,
					       "--type takes binary, heap, ets, native or other, "
					       "or several with commas, not '%s'",
					       list);
	}
	return NULL;
}

static struct bh_error *make_plan(struct printer *printer, struct bh_trace_plan *plan)
{
	const struct bh_invocation *call = printer->call;
	const struct bh_trace_flags *flags = &call->trace;
	*plan = (struct bh_trace_plan){
		.options = call->options,
		.min_bytes = flags->min_bytes != BH_UNKNOWN || flags->leaks ? flags->min_bytes
									    : DEFAULT_MIN_BYTES,
		.wants_leaks = flags->leaks,
		.duration_ns = call->duration_ns,
		.snapshot_path = flags->snapshot,
		.hold_ns = flags->hold_ns ? flags->hold_ns : DEFAULT_HOLD,
		.nif_folder = flags->nif_folder,
		.ignores_seccomp = flags->ignores_seccomp,
		.take = print_event,
		.is_cancelled = is_cancelled,
		.context = printer,
	};
	if (flags->hold_ns && !flags->snapshot)
		return bh_error_create(BH_USAGE, "--hold needs --snap-on-failure FILE");
	if (plan->hold_ns > BH_LONGEST_HOLD_MS * BH_MS || plan->hold_ns < BH_MS)
		return bh_error_create(BH_USAGE, "--hold takes from 1ms to %ds",
				       BH_LONGEST_HOLD_MS / 1000);
	if (flags->nif_folder && call->command_line)
		return bh_error_create(BH_USAGE, "--via-nif is for a node that is already running");
	BH_TRY(parse_types(flags->types, &plan->allocators));
	// The failure comes once, so a path that cannot be written has to show now.
	struct bh_output trial = {0};
	struct bh_error *error = flags->snapshot ? bh_output_init(&trial, flags->snapshot) : NULL;
	if (!error && trial.is_stream)
		error = bh_error_create(BH_USAGE, "--snap-on-failure needs a file");
	bh_output_deinit(&trial);
	return error;
}

// It has our terminal and our input, so we stay until it ends, unless we are told to go.
static void await_command(struct bh_invocation *call, struct bh_launch *launch)
{
	while (bh_launch_is_running(launch) &&
	       (!bh_caught_signal() || bh_caught_signal() == SIGINT))
		bh_sleep(COMMAND_STEP);
	if (launch->pid)
		bh_page_line(&call->console.page, BH_PLAIN,
			     "beamheap: the command runs on, as pid %d", launch->pid);
	if (launch->pid || !launch->status)
		return;
	// As a shell would give it.
	call->status = WIFEXITED(launch->status) ? WEXITSTATUS(launch->status)
						 : SIGNAL_STATUS + WTERMSIG(launch->status);
	bh_page_line(&call->console.page, BH_PLAIN, "beamheap: the command ended with %s %d",
		     WIFEXITED(launch->status) ? "status" : "signal",
		     WIFEXITED(launch->status) ? WEXITSTATUS(launch->status)
					       : WTERMSIG(launch->status));
}

static struct bh_error *commit(struct printer *printer, struct bh_error *error)
{
	return error || !printer->call->output ? error : bh_output_commit(&printer->file);
}

static struct bh_error *trace_command(struct printer *printer, const struct bh_trace_plan *plan)
{
	struct bh_launch launch;
	struct bh_error *error = bh_launch_init(&launch, printer->call->command_line);
	if (!error) {
		bh_volunteer_for_oom();
		error = commit(printer, bh_trace_launch(plan, &launch));
		// Later VMs then have nobody to wait for.
		bh_launch_stop_listening(&launch);
		if (error && bh_launch_is_running(&launch))
			bh_page_line(&printer->call->console.page, BH_PLAIN,
				     "beamheap: the command runs on untraced: %s", error->message);
		await_command(printer->call, &launch);
	}
	bh_launch_deinit(&launch);
	return error;
}

static struct bh_error *replay(struct printer *printer, const char *path)
{
	const struct bh_trace_flags *flags = &printer->call->trace;
	if (flags->min_bytes != BH_UNKNOWN || flags->types || flags->leaks || flags->snapshot ||
	    flags->nif_folder || printer->call->duration_ns)
		return bh_error_create(BH_USAGE,
				       "%s is a file, and these flags need a running node", path);
	bool is_whole = false;
	struct bh_error *error = bh_trace_read(path, print_event, printer, &is_whole);
	bh_report_repeats(&printer->report, UINT64_MAX);
	if (!error && !is_whole)
		bh_console_warning(&printer->call->console,
				   "the trace is cut off before its summary");
	return error ? bh_error_wrap(error, "%s", path) : commit(printer, NULL);
}

static struct bh_error *trace(struct printer *printer)
{
	struct bh_invocation *call = printer->call;
	struct bh_trace_plan plan;
	if (!call->operands[0] == !call->command_line)
		return bh_error_create(BH_USAGE, "trace takes a node, a file, or -- and a command");
	BH_TRY(make_plan(printer, &plan));
	if (call->output) {
		BH_TRY(bh_check_output(call, false));
		BH_TRY(bh_output_init(&printer->file, call->output));
		printer->is_file_printed = bh_is_standard_output(call->output);
	}
	const char *path = call->command_line ? NULL : bh_operand_path(call->operands[0]);
	if (path)
		return replay(printer, path);
	BH_TRY(bh_probe_check());
	bh_catch_signals();
	// A thread of the node may be waiting for us, and events are dropped if we fall behind.
	bh_pace_set(BH_PACE_HURRIED);
	if (call->command_line)
		return trace_command(printer, &plan);
	bh_volunteer_for_oom();
	pid_t pid = 0;
	BH_TRY(bh_nodes_resolve(call->operands[0], &call->options, &pid));
	return commit(printer, bh_trace_node(&plan, pid));
}

static struct bh_error *run(struct bh_invocation *call)
{
	struct printer printer = {.call = call,
				  .report = {.page = bh_console_page(stdout),
					     .syntax = call->syntax,
					     .folds_repeats = call->limit}};
	struct bh_error *error = trace(&printer);
	bh_trace_report_deinit(&printer.report);
	bh_output_deinit(&printer.file);
	return error;
}

const struct bh_command bh_trace_command = {
	.name = "trace",
	.usage = "TARGET | FILE | -- COMMAND",
	.summary = "allocations and leaks, with the line that made them",
	.details = "Prints each large allocation as it happens, and each that fails, with its "
		   "process and\n"
		   "stack; then a summary by call site. With --leaks it samples what stays "
		   "allocated, NIFs'\n"
		   "own threads and malloc included. Ctrl-C ends it.\n\n"
		   "This is the one command that loads code into the node: a small probe, whose "
		   "hooks come "
		   "off\n"
		   "when beamheap ends, however it ends.\n\n"
		   "Examples:\n"
		   "  beamheap trace 4121 --min-size 30M --type binary\n"
		   "  beamheap trace myapp --leaks --for 60s -o leaks.trace\n"
		   "  beamheap trace --leaks -- mix test\n"
		   "  beamheap trace 4121 --snap-on-failure last.snap\n"
		   "  beamheap trace leaks.trace\n",
	.operand_count = 1,
	.flag_sets = BH_FOR_ALL | BH_FOR_SHOWING | BH_FOR_TRACE,
	.run = run,
	.optional_count = 1,
};
