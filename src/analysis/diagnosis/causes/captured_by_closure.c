// A closure keeps all of each variable that it mentions, and a new process gets its own copy.
#include "analysis/diagnosis/causes/common.h"

#define MANY_HOLDERS 10
#define LARGE_CAPTURE (16 * BH_KIB)

static enum bh_fit weigh(const struct bh_evidence *evidence)
{
	const struct bh_process_evidence *processes = &evidence->processes;
	if (!bh_is_of_heaps(evidence) || processes->count < MANY_HOLDERS ||
	    processes->captured_bytes < LARGE_CAPTURE / 4 ||
	    processes->captured_bytes * 2 < processes->data_bytes)
		return BH_NO_FIT;
	// Workers that are given their input use it, and soon end.
	if (bh_passes(evidence) || !bh_stays_idle(evidence))
		return bh_rises(evidence) ? bh_by_growth(evidence) : BH_NO_FIT;
	return processes->captured_bytes >= LARGE_CAPTURE && bh_is_large(evidence)
		       ? BH_PROVES
		       : bh_by_growth(evidence);
}

static void tell(struct bh_case *found)
{
	struct bh_finding *finding = &found->finding;
	const struct bh_clues *clues = found->clues;
	const struct bh_site *own = finding->frame;
	bool is_in_it = own && own->module == clues->closure.module &&
			own->function == clues->closure.function;
	BH_SAID site = bh_site_words(found->verdict, is_in_it ? own : &clues->closure);
	bh_headline(found, "%s each keep a whole %s", found->who, clues->captured_shape);
	BH_AUTO_FREE char *variable =
		clues->captured_variable ? bh_format("`%s`", clues->captured_variable) : NULL;
	bh_cite(finding, "the %s captured %s, and it takes %s in the largest", site,
		variable ? variable : "it", bh_show_size(clues->captured_bytes).text);
	bh_advise(finding,
		  "A closure keeps all of each variable that it mentions, also if it reads one "
		  "field. Bind what it needs to variables of their own before the "
		  "[[fun|fn]] is made, and mention only those in it.");
}

const struct bh_cause bh_captured_by_closure_cause = {
	.name = "captured_by_closure",
	.weigh = weigh,
	.tell = tell,
	.needs_look = true,
};
