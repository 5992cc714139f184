// A loop that is not a tail call leaves a frame each time round.
#include "analysis/diagnosis/causes/common.h"

#define MANY_FRAMES 1000

static enum bh_fit weigh(const struct bh_evidence *evidence)
{
	const struct bh_process_evidence *processes = &evidence->processes;
	if (!bh_is_of_heaps(evidence) || processes->repeat < MANY_FRAMES || processes->walks_list ||
	    (processes->stack_bytes + processes->repeated_bytes) * 2 < processes->data_bytes)
		return BH_NO_FIT;
	// One that is at work may be on its way through a large input, and come back.
	if (processes->is_looping && bh_is_large(evidence) && !bh_passes(evidence))
		return BH_PROVES;
	return bh_by_growth(evidence);
}

static void tell(struct bh_case *found)
{
	struct bh_finding *finding = &found->finding;
	BH_SAID site = bh_site_words(found->verdict, found->clues->repeated);
	bh_headline(found, "%s %s %s calls deep in %s", found->who,
		    bh_verb(found, "is", "are up to"), bh_show_count(found->clues->repeat).text,
		    site);
	bh_advise_text(
		finding,
		found->evidence.processes.is_looping
			? "That call is not a tail call, so each time round the loop leaves a "
			  "frame. Make it the last thing that the function does: move it out of "
			  "any [[try or catch|try, rescue or catch]], and put nothing after it."
			: "Check that the recursion ends. If it does, make it a tail call with an "
			  "accumulator, or limit its depth. max_heap_size stops a runaway.");
}

const struct bh_cause bh_endless_recursion_cause = {
	.name = "endless_recursion",
	.weigh = weigh,
	.tell = tell,
	.needs_look = true,
};
