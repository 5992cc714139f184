// Many like blocks that nothing holds, and that only the VM itself could have made.
#include "analysis/diagnosis/causes/common.h"

#define MANY_BLOCKS 200

static enum bh_fit weigh(const struct bh_evidence *evidence)
{
	const struct bh_block_evidence *blocks = &evidence->blocks;
	if (blocks->has_library || blocks->like_count < MANY_BLOCKS ||
	    blocks->like_bytes * 2 < evidence->bytes)
		return BH_NO_FIT;
	if (evidence->kind == &bh_ownerless_heap_kind)
		return BH_EXPLAINS;
	return bh_by_growth(evidence);
}

static void tell(struct bh_case *found)
{
	struct bh_finding *finding = &found->finding;
	const struct bh_block_evidence *blocks = &found->evidence.blocks;
	struct bh_verdict *verdict = found->verdict;
	bh_headline(found, "the VM itself (OTP %u, ERTS %s) has %s that nothing uses",
		    verdict->node->release, bh_source_facts(verdict->source)->erts,
		    bh_source_has(verdict->source, BH_HAS_BLOCKS)
			    ? bh_show_many(blocks->like_count, "block", "similar blocks").text
			    : "records");
	bh_point_to(verdict, finding, "memory", NULL);
	if (blocks->bug) {
		bh_cite(finding, "a known bug of this release fits: %s", blocks->bug);
		bh_advise(finding, "Upgrade to a release that has the fix. Only a restart frees "
				   "what has leaked.");
		return;
	}
	bh_advise(finding,
		  "Upgrade to the newest patch release of OTP. If it goes on there, report it to "
		  "the OTP team with this output. Only a restart frees what has leaked.");
}

const struct bh_cause bh_vm_leak_cause = {
	.name = "vm_leak",
	.weigh = weigh,
	.tell = tell,
};
