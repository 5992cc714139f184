// Processes wait for an answer. What matters is the process at the end of the chain of calls.
#include "analysis/diagnosis/causes/common.h"

#define MANY_WAITERS 20

static enum bh_fit weigh(const struct bh_evidence *evidence)
{
	const struct bh_process_evidence *processes = &evidence->processes;
	if (processes->doing != BH_CALLING)
		return BH_NO_FIT;
	if (evidence->kind == &bh_mailbox_kind)
		return bh_by_backlog(evidence);
	if (evidence->kind != &bh_process_count_kind || processes->count < MANY_WAITERS ||
	    !processes->root)
		return BH_NO_FIT;
	if (bh_passes(evidence) || !bh_stays_idle(evidence))
		return BH_EXPLAINS;
	// A server with an empty queue has taken the calls, and may mean to answer later.
	bool is_behind = processes->is_deadlock ||
			 processes->root_messages * 2 >= processes->count ||
			 processes->root_doing > BH_RECEIVING;
	if (!is_behind)
		return bh_by_growth(evidence);
	return evidence->look.is_taken || bh_is_much(evidence) ? BH_PROVES : BH_FITS;
}

static void advise(struct bh_case *found, const char *root)
{
	const struct bh_process_evidence *processes = &found->evidence.processes;
	struct bh_finding *finding = &found->finding;
	if (processes->is_deadlock)
		bh_advise(finding,
			  "The calls go round in a ring, so none will be answered. Make one of "
			  "them a cast, or do its work in another process.");
	else if (processes->root_doing == BH_IDLE && !processes->root_messages)
		bh_advise(finding,
			  "%s has taken the calls, and has not answered yet. That is right for "
			  "long polls. If it is a pool, it has run out; otherwise look for a path "
			  "on which it never replies, and give the calls a timeout.",
			  root);
	else if (processes->root_doing == BH_READING || processes->root_doing == BH_SENDING)
		bh_advise(
			finding,
			"%s waits for the other end of a socket. Look at that peer, and give that "
			"wait a timeout, so that one silent peer does not hold up all its callers.",
			root);
	else
		bh_advise(
			finding,
			"Start with %s: make it faster, or move its slow work to other processes. "
			"Then give the calls a timeout, and %s",
			root,
			found->evidence.kind == &bh_mailbox_kind
				? "make those who send these messages wait or drop work."
				: "limit how many of these processes may run at once.");
}

static void tell(struct bh_case *found)
{
	const struct bh_process_evidence *processes = &found->evidence.processes;
	struct bh_finding *finding = &found->finding;
	struct bh_verdict *verdict = found->verdict;
	const struct bh_process_row *row = bh_reading_process(&verdict->reading, processes->root);
	BH_SAID root = row ? bh_pid_words(verdict, processes->root) : bh_format("a call");
	BH_SAID queue = found->evidence.kind == &bh_mailbox_kind
				? bh_format(", with %s waiting", found->what)
				: bh_format("%s", "");
	BH_SAID frame = bh_frame_words(found);
	bh_headline(found, "%s %s for %s%s%s", found->who, bh_verb(found, "waits", "wait"), root,
		    row ? "" : frame, queue);
	if (!row) {
		bh_cite(finding, "the process that it calls is on another node, or cannot be told");
		bh_advise(finding,
			  "Find out why that call is slow, and give it a timeout. Make those "
			  "who send these messages wait, or drop work.");
		return;
	}
	BH_SAID activity = bh_activity_words(verdict, row);
	if (processes->root_messages)
		bh_cite(finding, "%s is %s, and has %s waiting", root, activity,
			bh_show_many(processes->root_messages, "message", "messages").text);
	else
		bh_cite(finding, "%s is %s", root, activity);
	BH_SAID callee = bh_pid_words(verdict, found->suspects.largest->callee);
	if (found->suspects.largest->callee != processes->root)
		bh_cite(finding, "the calls go to %s, which is blocked in a call itself", callee);
	finding->root_pid = processes->root;
	bh_point_to_process(verdict, finding, processes->root);
	advise(found, root);
}

const struct bh_cause bh_blocked_in_call_cause = {
	.name = "blocked_in_call",
	.weigh = weigh,
	.tell = tell,
	.needs_look = true,
};
