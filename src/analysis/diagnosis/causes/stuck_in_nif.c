// A process that is killed in a dirty NIF keeps its heap until the call returns.
#include "analysis/diagnosis/causes/common.h"

static enum bh_fit weigh(const struct bh_evidence *evidence)
{
	return evidence->lead == BH_ZOMBIE_LEAD ? BH_EXPLAINS : BH_NO_FIT;
}

static void tell(struct bh_case *found)
{
	bh_headline(found, "%s belongs to processes that were killed in a native call", found->who);
	bh_advise(&found->finding,
		  "A process that is killed in a dirty NIF keeps its heap, and the scheduler, "
		  "until the call returns. Clear what the call waits for (a hung mount, a FIFO, a "
		  "lock). Make such calls from a process that holds little, and do not count on "
		  "killing to end them.");
}

const struct bh_cause bh_stuck_in_nif_cause = {
	.name = "stuck_in_nif",
	.weigh = weigh,
	.tell = tell,
};
