// A slice keeps all of the binary that it was cut from.
#include "analysis/diagnosis/causes/common.h"

static enum bh_fit weigh(const struct bh_evidence *evidence)
{
	const struct bh_process_evidence *processes = &evidence->processes;
	if (evidence->kind != &bh_pinned_binary_kind)
		return BH_NO_FIT;
	if (bh_passes(evidence) || (evidence->look.is_taken && evidence->look.lasting_share < 0.5))
		return BH_NO_FIT;
	// A parser has the unread rest of one binary in a variable.
	bool may_be_parser = processes->count && evidence->binary_count <= processes->count &&
			     !processes->is_kept;
	if (!may_be_parser || (evidence->look.is_taken && bh_stays_idle(evidence)))
		return BH_PROVES;
	if (evidence->look.is_taken || processes->idle_share < 0.5)
		return BH_NO_FIT;
	return processes->doing == BH_ASLEEP ? bh_by_growth(evidence) : BH_PROVES;
}

static void tell(struct bh_case *found)
{
	bh_advise(&found->finding, "A slice keeps all of the binary that it was cut from, and no "
				   "collection frees that. "
				   "Copy the slice with [[binary:copy/1|:binary.copy/1]] before it "
				   "is kept. Parsers often "
				   "have an option for it, such as [[copy_strings in "
				   "jiffy|`strings: :copy` in Jason]].");
}

const struct bh_cause bh_slices_cause = {
	.name = "slices",
	.weigh = weigh,
	.tell = tell,
	.needs_look = true,
};
