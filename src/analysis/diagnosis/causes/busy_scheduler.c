// A block that another thread frees goes back to the scheduler that made it, when that is next
// free.
#include "analysis/diagnosis/causes/common.h"

static enum bh_fit weigh(const struct bh_evidence *evidence)
{
	return evidence->lead == BH_BUSY_SCHEDULER_LEAD ? BH_EXPLAINS : BH_NO_FIT;
}

static void tell(struct bh_case *found)
{
	bh_headline(found, "%s has been freed, and waits for a busy scheduler", found->who);
	bh_advise(&found->finding,
		  "A scheduler takes blocks back between processes, so something is keeping one "
		  "busy: most likely a slow NIF that should be marked dirty. "
		  "[[erlang:system_monitor/2|:erlang.system_monitor/2]] with long_schedule names "
		  "it.");
}

const struct bh_cause bh_busy_scheduler_cause = {
	.name = "busy_scheduler",
	.weigh = weigh,
	.tell = tell,
};
