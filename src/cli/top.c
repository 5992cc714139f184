#include "cli/top.h"

#include "output/cell.h"
#include "source/cookies.h"

#include <poll.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#define USUAL_INTERVAL BH_SECOND
#define LEAST_INTERVAL (50 * BH_MS)
#define LONGEST_WAIT (200 * BH_MS)
#define CORE_SHARE 25 // each kind of reading takes a twenty-fifth of a core at most
#define LEDGER_MEMORY (256 * BH_MIB)
#define LEDGER_PATIENCE (3 * BH_SECOND)

static uint64_t cpu_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
	return (uint64_t)now.tv_sec * BH_SECOND + (uint64_t)now.tv_nsec;
}

static struct bh_options gently(struct bh_options options)
{
	options.max_pause_ns = options.max_park_ns = 0;
	options.freeze = false;
	options.passes_over_busy = true;
	options.jobs = 1;
	options.max_memory_bytes = bh_min(options.max_memory_bytes, LEDGER_MEMORY);
	return options;
}

static struct bh_error *read_ledger(struct bh_invocation *call)
{
	struct bh_ledger_sample sample;
	call->options = gently(call->options);
	BH_TRY(bh_open_source(call));
	BH_TRY(bh_sample_ledger(call->source, &sample));
	fwrite(&sample, sizeof(sample), 1, stdout);
	return NULL;
}

static void take_ledger(struct bh_top *top)
{
	struct bh_job *job = &top->ledger;
	struct bh_ledger_sample sample;
	free(top->ledger_problem);
	top->ledger_problem = NULL;
	if (job->has_failed || job->output.count < sizeof(sample)) {
		const char *text = bh_text_string(&job->output);
		top->ledger_problem = bh_format("%.*s", (int)strcspn(text, "\n"), text);
	} else {
		memcpy(&sample, job->output.at + job->output.count - sizeof(sample),
		       sizeof(sample));
		bh_monitor_add_ledger(&top->monitor, &sample);
	}
	top->next_ledger_ns = bh_now_ns() + bh_max(top->every_ns, CORE_SHARE * job->cpu_ns);
	top->has_changed = true;
}

static void tend_jobs(struct bh_top *top)
{
	if (bh_job_collect(&top->ledger))
		take_ledger(top);
	top->has_changed |= bh_job_collect(&top->descent);
	if (!top->wants_ledger || top->end || top->ledger.pid || bh_now_ns() < top->next_ledger_ns)
		return;
	struct bh_invocation call = *top->call;
	call.operands[0] = top->os_pid;
	bh_job_start(&top->ledger, &call, read_ledger);
	if (!top->ledger.pid)
		take_ledger(top);
}

// All that we spend between two readings counts, drawing included. The first also learns every
// process's name, which is not repeated.
static void pace(struct bh_top *top)
{
	uint64_t spent_ns = cpu_ns() - top->spent_ns;
	bool is_first = top->monitor.resident.reading_count == 1;
	top->spent_ns += spent_ns;
	top->next_ns =
		top->monitor.began_ns + bh_max(top->every_ns, is_first ? 0 : CORE_SHARE * spent_ns);
}

bool bh_top_advance(struct bh_top *top, int fd)
{
	struct bh_monitor *monitor = &top->monitor;
	uint64_t now_ns = bh_now_ns();
	bool is_due = !top->end && (monitor->phase != BH_AT_REST || now_ns >= top->next_ns);
	uint64_t until_ns = bh_min(top->end ? BH_UNKNOWN : top->next_ns, top->end_ns);
	struct pollfd inputs[] = {{fd, POLLIN},
				  {top->ledger.pid ? top->ledger.fd : -1, POLLIN},
				  {top->descent.pid ? top->descent.fd : -1, POLLIN}};
	poll(inputs, BH_COUNT(inputs),
	     is_due ? 0 : (int)(bh_min(bh_less(until_ns, now_ns), LONGEST_WAIT) / BH_MS) + 1);
	if (is_due) {
		top->end = bh_monitor_step(monitor, &top->has_changed);
		if (monitor->phase == BH_AT_REST)
			pace(top);
	} else if (!top->end) {
		top->end = bh_live_check(&monitor->live->capture.live);
	}
	tend_jobs(top);
	bool is_over = bh_now_ns() >= top->end_ns && monitor->phase == BH_AT_REST;
	return !is_over && !bh_caught_signal() &&
	       !(inputs[0].revents & (POLLHUP | POLLERR | POLLNVAL));
}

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
	struct bh_options options = gently(call->options);
	if (call->every_ns && call->every_ns < LEAST_INTERVAL)
		return bh_error_create(BH_USAGE, "--every takes %s or more",
				       bh_show_time(LEAST_INTERVAL).text);
	if (!bh_source_path(call->operands[0]))
		BH_TRY(bh_source_open(call->operands[0], &options, &call->source));
	if (call->source && bh_live_source_of(call->source))
		return NULL;
	return bh_error_hint(bh_error_create(BH_USAGE, "top needs a running node, and %s is a file",
					     call->operands[0]),
			     "`beamheap procs` and `beamheap ets` read a file, and `beamheap diff` "
			     "compares two.");
}

static struct bh_error *run(struct bh_invocation *call)
{
	struct bh_top top = {call, .every_ns = call->every_ns ? call->every_ns : USUAL_INTERVAL};
	BH_TRY(find_key(call->sort, &top.selection.key));
	BH_TRY(open_node(call));
	BH_TRY(bh_source_seek_cookies(call->source));
	top.selection.view = call->group ? BH_VIEW_GROUPS : BH_VIEW_PROCESSES;
	top.end_ns = call->duration_ns ? bh_now_ns() + call->duration_ns : BH_UNKNOWN;
	snprintf(top.os_pid, sizeof(top.os_pid), "%d", (int)call->source->facts.os_pid);
	bh_monitor_init(&top.monitor, bh_live_source_of(call->source), bh_style_of(call));
	bh_catch_signals();
	struct bh_error *error = NULL;
	bool is_watched = !call->is_json && isatty(STDOUT_FILENO);
	if (is_watched && bh_enter_screen()) {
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
	"top",
	"TARGET",
	"a live view of the ledger, processes, groups and tables",
	"Shows sizes and growth each second, without stopping the node or needing a scheduler to\n"
	"answer. On a large node it reads less often, to stay under a tenth of a core. Enter "
	"looks\n"
	"into a process or a table, within --max-pause; ? lists the keys. The SIZE of a process "
	"is\n"
	"its heap, the binaries that it refers to, and 88 bytes for each message. --sort takes\n"
	"memory, growth, messages, binary or count.\n\n"
	"Into a pipe, or with --json, it prints one reading; with --every or --for it goes on.\n\n"
	"Examples:\n"
	"  beamheap top 4121\n"
	"  beamheap top myapp --group --sort growth\n"
	"  beamheap top 4121 --json --every 10s --for 10m > top.ndjson\n",
	1,
	BH_FOR_ALL | BH_FOR_READING | BH_FOR_SHOWING | BH_FOR_TOP,
	run,
};
