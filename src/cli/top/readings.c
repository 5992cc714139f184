#include "cli/top/readings.h"

#include "base/clock.h"

#include <poll.h>

#define LONGEST_WAIT (200 * BH_MS)
#define CORE_SHARE 25 // each kind of reading takes a twenty-fifth of a core at most
#define LEDGER_MEMORY (256 * BH_MIB)

struct bh_options bh_gently(struct bh_options options)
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
	call->options = bh_gently(call->options);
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
	uint64_t spent_ns = bh_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - top->spent_ns;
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
		top->end = bh_live_check(&bh_live_capture(monitor->source)->live);
	}
	tend_jobs(top);
	bool is_over = bh_now_ns() >= top->end_ns && monitor->phase == BH_AT_REST;
	return !is_over && !bh_caught_signal() &&
	       !(inputs[0].revents & (POLLHUP | POLLERR | POLLNVAL));
}
