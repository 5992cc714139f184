#include "analysis/diagnosis/rules.h"

// The writer of the dump is the thread that was refused. Its number may be a dirty scheduler's,
// where large collections run.
static const struct bh_scheduler_state *find_asker(struct bh_verdict *verdict)
{
	const struct bh_crash *crash = bh_source_crash(verdict->source);
	const struct bh_scheduler_state *best = NULL;
	int best_score = 0;
	bool is_heap = strstr(verdict->death.type, "heap");
	BH_EACH(scheduler, crash->schedulers) {
		const struct bh_process_row *row =
			bh_reading_process(&verdict->reading, scheduler->pid);
		if (!row)
			continue;
		int score = 1 + 2 * (is_heap && row->vitals.status == BH_COLLECTING);
		score += scheduler->is_dirty ? 2 * !crash->caller
					     : 4 * (scheduler->number == crash->caller);
		best = score > best_score ? scheduler : best;
		best_score = score > best_score ? score : best_score;
	}
	return best;
}

// Before OTP 18 there are only the states of the processes, of which the largest comes first.
static struct bh_process_row *guess_asker(struct bh_verdict *verdict)
{
	struct bh_process_row *running = NULL;
	BH_EACH(row, verdict->reading.processes.rows) {
		if (row->vitals.status == BH_COLLECTING)
			return row;
		running = !running && row->vitals.status == BH_RUNNING ? row : running;
	}
	return running;
}

static void cite_asker(struct bh_verdict *verdict, struct bh_finding *finding,
		       const struct bh_process_row *row, const struct bh_scheduler_state *scheduler)
{
	struct bh_node *node = verdict->node;
	bh_text line = {0};
	finding->pid = row->vitals.pid;
	finding->frame = row->vitals.current;
	if (!finding->frame && scheduler)
		finding->frame = scheduler->current || !scheduler->callers.count
					 ? scheduler->current
					 : scheduler->callers.at[0];
	bh_text_printf(&line, "it had %s already, and was %s",
		       bh_show_size(bh_least_bytes(&row->vitals)).text,
		       row->vitals.status == BH_COLLECTING ? "collecting" : "running");
	if (finding->frame) {
		bh_text_add(&line, " in ");
		bh_say_site(&line, node, verdict->view.style, finding->frame);
	}
	for (size_t i = 0; scheduler && i < bh_min(scheduler->callers.count, 3); i++) {
		if (scheduler->callers.at[i] == (i ? scheduler->callers.at[i - 1] : finding->frame))
			continue;
		bh_text_add(&line, ", from ");
		bh_say_site(&line, node, verdict->view.style, scheduler->callers.at[i]);
	}
	bh_cite_text(finding, &line);
	if (bh_known(row->vitals.message_count))
		bh_cite(finding, "its mailbox had %s",
			bh_show_many(row->vitals.message_count, "message", "messages").text);
	else if (row->vitals.status == BH_COLLECTING &&
		 row->vitals.tally->unused_bytes * 10 > row->vitals.heap_bytes * 9)
		bh_cite(finding, "its heap is nearly all stack or unused, which suggests a "
				 "recursion without end");
	bh_point_at(verdict, finding, NULL);
}

// The largest finding that is not about the asker.
static const struct bh_finding *find_hoard(const struct bh_verdict *verdict, bh_term asker)
{
	const struct bh_finding *largest = NULL;
	BH_EACH(finding, verdict->findings) {
		if ((finding->pid != asker || !asker || finding->table) &&
		    (!largest || finding->bytes > largest->bytes))
			largest = finding;
	}
	return largest;
}

static const char *own_remedy(const char *type)
{
	if (strstr(type, "binary"))
		return "Bound the size of what this code builds or reads at once, and work in "
		       "pieces.";
	if (strstr(type, "message") || strstr(type, "frag"))
		return "A copy loses the sharing inside a term, so a small one can become huge. "
		       "Check [[erts_debug:flat_size/1|:erts_debug.flat_size/1]] of what it sends "
		       "or stores, and pass a key "
		       "instead.";
	if (strstr(type, "heap"))
		return "A collection needs room for a second copy of the heap. Bound what this "
		       "process keeps or has queued; with max_heap_size the VM kills it, and not "
		       "the node.";
	return "Bound the input of this code, or give the node more memory.";
}

// It runs last, so that the other findings are there to compare with, and with their causes.
static void find(struct bh_verdict *verdict)
{
	const struct bh_death *death = &verdict->death;
	if (death->request_bytes == BH_UNKNOWN)
		return;
	const struct bh_scheduler_state *scheduler = find_asker(verdict);
	struct bh_process_row *row = scheduler
					     ? bh_reading_process(&verdict->reading, scheduler->pid)
					     : guess_asker(verdict);
	uint64_t own = death->request_bytes + (row ? bh_least_bytes(&row->vitals) : 0);
	const struct bh_finding *hoard = find_hoard(verdict, row ? row->vitals.pid : BH_NONE);
	BH_AUTO_FREE char *other =
		hoard && hoard->bytes > own
			? bh_format("%s, where %s", bh_show_size(hoard->bytes).text, hoard->summary)
			: NULL;
	bh_text summary = {0};
	if (row)
		bh_say_process(&summary, verdict->node, verdict->view.style, row);
	bh_text_printf(&summary, "%s asked %s for %s of %s, and the VM ended",
		       row ? "" : "something", death->allocator,
		       bh_show_size(death->request_bytes).text, death->type);
	struct bh_finding *finding =
		bh_findings_add(&verdict->findings, &bh_failed_allocation_kind, true,
				death->request_bytes, bh_text_take(&summary));
	finding->is_elixir = bh_speaks_elixir(verdict);
	uint64_t active = 0;
	BH_EACH(each, verdict->reading.processes.rows)
		active += each->vitals.status == BH_RUNNING || each->vitals.status == BH_COLLECTING;
	bool is_named = scheduler && scheduler->number == bh_source_crash(verdict->source)->caller;
	// A thread that is no scheduler may have asked, while some process ran.
	bool is_sole = row && active == 1 && (row->vitals.status == BH_COLLECTING || !scheduler);
	finding->is_inferred = row && !is_named && !is_sole;
	bh_point_to(verdict, finding, "procs", NULL);
	if (row)
		cite_asker(verdict, finding, row, scheduler);
	uint64_t total = bh_known(verdict->reading.ledger.total_bytes);
	bool is_cause = !other && own * 2 >= total;
	if (other)
		bh_cite(finding, "this request is only the last straw; more is in %s", other);
	else if (is_cause)
		bh_cite(finding, "this is the cause: the rest of the node had %s",
			bh_show_size(bh_less(total, own - death->request_bytes)).text);
	else
		bh_cite(finding,
			"the request is small beside the node's %s, so it is only the last straw",
			bh_show_size(total).text);
	bh_advise_text(
		finding,
		is_cause ? own_remedy(death->type)
			 : "Start with the largest lines of the ledger, and the findings below. "
			   "If they are as they should be, the node needs more memory.");
	BH_EACH(own_finding, verdict->findings) {
		if (is_cause && row && own_finding->cause && own_finding->pid == finding->pid &&
		    !own_finding->table && !finding->cause) {
			finding->cause = own_finding->cause;
			bh_advise(finding, "%s", own_finding->remedy);
		}
	}
}

const struct bh_finding_kind bh_failed_allocation_kind = {
	.name = "failed_allocation",
	.rules = {{.apply = find, .needs = BH_HAS_CRASH}},
	.leads = true,
};
