// A timer has its own copy of its message, and no process is charged for that.
#include "analysis/diagnosis/causes/common.h"

#define LARGE_MESSAGE (16 * BH_KIB)

static enum bh_fit weigh(const struct bh_evidence *evidence)
{
	if (evidence->message_bytes < LARGE_MESSAGE)
		return BH_NO_FIT;
	return bh_passes(evidence) ? BH_EXPLAINS : BH_PROVES;
}

static void tell(struct bh_case *found)
{
	bh_headline(found, "%s %s a message of %s", found->who,
		    bh_verb(found, "keeps", "each keep"),
		    bh_show_size(found->evidence.message_bytes).text);
	bh_advise(&found->finding,
		  "A timer has its own copy of its message until it fires. Send a key, "
		  "and keep the data in the receiver or in ETS.");
}

const struct bh_cause bh_large_timer_messages_cause = {
	.name = "large_timer_messages",
	.weigh = weigh,
	.tell = tell,
};
