// Processes that each served another one, which has ended without ending them.
#include "analysis/diagnosis/causes/common.h"

#define MANY_ORPHANS 50

static enum bh_fit weigh(const struct bh_evidence *evidence)
{
	const struct bh_process_evidence *processes = &evidence->processes;
	// A task that sleeps has outlived its starter on purpose.
	bool is_deferred = processes->doing == BH_ASLEEP && processes->captured_bytes;
	if (!bh_is_of_heaps(evidence) || processes->orphan_count < MANY_ORPHANS ||
	    processes->orphan_count * 2 <= processes->count || is_deferred ||
	    processes->idle_share < 0.5 || evidence->look.gone_share > 0.5)
		return BH_NO_FIT;
	return bh_by_growth(evidence);
}

static void tell(struct bh_case *found)
{
	const struct bh_process_evidence *processes = &found->evidence.processes;
	const char *whose = processes->has_owners ? "owner" : "parent";
	bh_headline(found, "%s are left over from processes that have ended", found->who);
	const struct bh_process_row *largest = found->suspects.largest;
	bh_cite(&found->finding, "%s%s of them each have their own %s, which is gone%s",
		processes->has_owners ? "about " : "", bh_show_count(processes->orphan_count).text,
		whose, processes->has_owners ? ": they hold its pid" : "");
	if (largest->duty == &bh_agent_duty || !bh_is_own(found->verdict->node, largest->origin))
		bh_advise(&found->finding,
			  "Have the code that starts or opens each one stop or close it, in "
			  "an `after` clause. A link is not enough: it does not end a "
			  "process when the other ends normally.");
	else
		bh_advise(&found->finding,
			  "Have each one monitor its %s and stop when that ends. A link is not "
			  "enough: it "
			  "does not end a process when the other ends normally.",
			  whose);
}

const struct bh_cause bh_orphans_cause = {
	.name = "orphans",
	.weigh = weigh,
	.tell = tell,
	.needs_look = true,
};
