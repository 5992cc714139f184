// The node has nearly as many of something as it may, and nothing shows that they should not be
// there.
#include "analysis/diagnosis/causes/common.h"

static enum bh_fit weigh(const struct bh_evidence *evidence)
{
	return evidence->is_near_limit ? BH_PROVES : BH_NO_FIT;
}

static void tell(struct bh_case *found)
{
	const struct bh_limit *limit = &found->limit;
	if (strcmp(found->who, "the node") != 0)
		bh_headline(found, "%s %s the node near its limit of %s %s", found->who,
			    bh_verb(found, "brings", "bring"), bh_show_count(limit->most).text,
			    limit->what);
	bh_advise(&found->finding,
		  "At the limit no more can be made, and the node may end. If it needs so many, "
		  "raise the "
		  "limit with %s.",
		  limit->flag);
}

const struct bh_cause bh_near_limit_cause = {
	.name = "near_limit",
	.weigh = weigh,
	.tell = tell,
};
