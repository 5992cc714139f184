// Something suspended a process and did not resume it, so that its messages pile up.
#include "analysis/diagnosis/causes/common.h"

static enum bh_fit weigh(const struct bh_evidence *evidence)
{
	return evidence->kind == &bh_mailbox_kind && evidence->processes.doing == BH_PAUSED
		       ? bh_by_backlog(evidence)
		       : BH_NO_FIT;
}

static void tell(struct bh_case *found)
{
	bool is_by_sys = found->suspects.largest->vitals.status == BH_WAITING;
	bh_headline(found, "%s %s been suspended, with %s waiting", found->who,
		    bh_verb(found, "has", "have"), found->what);
	bh_advise_text(
		&found->finding,
		is_by_sys ? "It was suspended with [[sys:suspend/1|:sys.suspend/1]], as an upgrade "
			    "or a debugging session does. Resume it with "
			    "[[sys:resume/1|:sys.resume/1]]."
			  : "Another process called "
			    "[[erlang:suspend_process|:erlang.suspend_process]] on it, as "
			    "debuggers and "
			    "profilers do. Have that one resume it, or end.");
}

const struct bh_cause bh_suspended_process_cause = {
	.name = "suspended_process",
	.weigh = weigh,
	.tell = tell,
	.needs_look = true,
};
