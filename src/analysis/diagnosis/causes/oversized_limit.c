// The tables of processes and of ports are filled in at the start, for the limit and not for the
// use.
#include "analysis/diagnosis/causes/common.h"

#define LEAST_PROBLEM (64 * BH_MIB)

static enum bh_fit weigh(const struct bh_evidence *evidence)
{
	if (evidence->kind != &bh_preallocated_kind)
		return BH_NO_FIT;
	return evidence->bytes >= LEAST_PROBLEM && bh_is_much(evidence) ? BH_PROVES : BH_EXPLAINS;
}

static void tell(struct bh_case *found)
{
	bh_advise_text(
		&found->finding,
		strcmp(found->limit.flag, "+Q")
			? "Lower +P to a few times the most processes that the node has had."
			: "Set +Q 65536, or what the node needs. Without it the table follows "
			  "`ulimit -n`, which some container runtimes set to a billion.");
}

const struct bh_cause bh_oversized_limit_cause = {
	.name = "oversized_limit",
	.weigh = weigh,
	.tell = tell,
};
