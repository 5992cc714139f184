// Atoms or modules are made at run time, each with a new name.
#include "analysis/diagnosis/causes/common.h"

static enum bh_fit weigh(const struct bh_evidence *evidence)
{
	if (!evidence->generated_count)
		return BH_NO_FIT;
	if (evidence->kind != &bh_atoms_kind)
		return bh_by_growth(evidence);
	// An atom is never freed, so any rise ends at the limit.
	return evidence->is_near_limit || evidence->generated_count >= BH_MANY_ATOMS ||
			       evidence->growth.trend.course == BH_RISES
		       ? BH_PROVES
		       : bh_by_growth(evidence);
}

static void tell(struct bh_case *found)
{
	struct bh_finding *finding = &found->finding;
	if (found->evidence.kind != &bh_atoms_kind) {
		bh_headline(found, "%s have been loaded, and never removed", found->who);
		bh_advise(
			finding,
			"A module stays until it is deleted and purged, and its name stays for "
			"good. Reuse "
			"a few names, or call [[code:delete/1 and code:purge/1|:code.delete/1 and "
			":code.purge/1]] when one has done its work. Better, interpret what varies "
			"in "
			"place of compiling it.");
		return;
	}
	bh_headline(found, "atoms are made from data: the node has %s of the %s that it may",
		    bh_show_count(found->limit.used).text, bh_show_count(found->limit.most).text);
	bh_advise(
		finding,
		"Atoms are never freed, and at the limit the VM ends. Find where these are made "
		"([[list_to_atom, binary_to_atom|String.to_atom, an interpolated atom]], a JSON "
		"decoder's atom keys, a name for each process) and keep binaries, or use "
		"[[binary_to_existing_atom|String.to_existing_atom]]. A larger +t only buys time.");
}

const struct bh_cause bh_generated_names_cause = {
	.name = "generated_names",
	.weigh = weigh,
	.tell = tell,
};
