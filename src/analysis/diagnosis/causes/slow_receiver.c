// A process takes its messages, but more slowly than they come.
#include "analysis/diagnosis/causes/common.h"

static enum bh_fit weigh(const struct bh_evidence *evidence)
{
	const struct bh_process_evidence *processes = &evidence->processes;
	if (evidence->kind != &bh_mailbox_kind)
		return BH_NO_FIT;
	bool takes_them = processes->is_server || evidence->look.has_taken_oldest ||
			  (processes->doing != BH_RECEIVING && !processes->has_passed_over);
	return takes_them ? bh_by_backlog(evidence) : BH_NO_FIT;
}

static void tell(struct bh_case *found)
{
	struct bh_finding *finding = &found->finding;
	const struct bh_look *look = &found->evidence.look;
	finding->frame = look->usual_frame ? look->usual_frame : finding->frame;
	BH_SAID frame = bh_frame_words(found);
	bool is_stuck = look->is_taken && !look->has_worked;
	bool drains = look->last_messages * 10 < look->most_messages * 9;
	bh_headline(
		found, "%s %s%s, with %s waiting", found->who,
		drains ? bh_verb(found, "is working through a burst", "are working through a burst")
		: is_stuck ? bh_verb(found, "is held up", "are held up")
			   : bh_verb(found, "is slow", "are slow"),
		frame, found->what);
	if (is_stuck)
		bh_cite(finding, "it did no work in the half second that it was watched");
	else if (drains)
		bh_cite(finding, "its queue fell from %s to %s while it was watched",
			bh_show_count(look->most_messages).text,
			bh_show_count(look->last_messages).text);
	else if (look->has_taken_oldest)
		bh_cite(finding, "it takes its messages, but not as fast as they come");
	bh_advise(finding,
		  "Make the handling of each message faster, or spread it over several processes. "
		  "Then make the senders wait ([[gen_server:call|GenServer.call]] in place of a "
		  "cast or a "
		  "plain send) or drop work, so that the queue has a bound.");
}

const struct bh_cause bh_slow_receiver_cause = {
	.name = "slow_receiver",
	.weigh = weigh,
	.tell = tell,
	.needs_look = true,
};
