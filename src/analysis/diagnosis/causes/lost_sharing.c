// A copy loses the sharing inside a term, so that a small term can become huge.
#include "analysis/diagnosis/causes/common.h"

static enum bh_fit weigh(const struct bh_evidence *evidence)
{
	return evidence->lead == BH_COPY_LEAD ? BH_EXPLAINS : BH_NO_FIT;
}

static void tell(struct bh_case *found)
{
	bh_headline(found, "%s looks like the copy of a term that is being made", found->who);
	bh_advise(&found->finding,
		  "Sending, spawning and [[ets:insert|:ets.insert]] lose the sharing inside a "
		  "term, so a small one "
		  "can become huge. Compare [[erts_debug:size/1|:erts_debug.size/1]] and "
		  "flat_size/1 of what that process "
		  "sends, and send a key instead.");
}

const struct bh_cause bh_lost_sharing_cause = {
	.name = "lost_sharing",
	.weigh = weigh,
	.tell = tell,
};
