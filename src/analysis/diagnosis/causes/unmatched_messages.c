// A process has a `receive` of its own, and no clause of it takes these messages. The loop of a
// behaviour takes every message, so it never has this fault.
#include "analysis/diagnosis/causes/common.h"

static enum bh_fit weigh(const struct bh_evidence *evidence)
{
	const struct bh_process_evidence *processes = &evidence->processes;
	const struct bh_look *look = &evidence->look;
	if (evidence->kind != &bh_mailbox_kind || processes->is_server ||
	    processes->doing == BH_CALLING)
		return BH_NO_FIT;
	bool has_passed_over = processes->has_passed_over || look->has_passed_over;
	// One that works on and never takes the oldest has no `receive` for it either.
	if (look->is_taken ? look->has_taken_oldest || !(has_passed_over || look->has_worked)
			   : !has_passed_over)
		return BH_NO_FIT;
	return bh_by_backlog(evidence);
}

static void tell(struct bh_case *found)
{
	BH_SAID frame = bh_frame_words(found);
	bool has_passed_over =
		found->evidence.processes.has_passed_over || found->evidence.look.has_passed_over;
	bh_headline(found, "%s %s %s%s", found->who,
		    has_passed_over ? bh_verb(found, "has passed over", "have passed over")
				    : bh_verb(found, "runs, and leaves", "run, and leave"),
		    found->what, frame);
	bh_cite(&found->finding, "%s",
		has_passed_over
			? "its `receive` has tried them, and waits for some other message"
			: "it kept working while it was watched, and did not take the oldest");
	bh_advise(&found->finding,
		  "Receive these messages, if only with a last clause that drops them, or stop "
		  "sending "
		  "them. For late replies and 'DOWN's, use an alias and [[demonitor(Ref, "
		  "[flush])|Process.demonitor(ref, [:flush])]].");
}

const struct bh_cause bh_unmatched_messages_cause = {
	.name = "unmatched_messages",
	.weigh = weigh,
	.tell = tell,
	.needs_look = true,
};
