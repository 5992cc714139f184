// Processes share nothing, and neither do the rows of a table, so each has its own copy.
#include "analysis/diagnosis/causes/common.h"

#define SMALL_IN_A_ROW 256 // bytes; a smaller value costs little more than a key to it would
#define LARGE_IN_A_ROW BH_KIB
#define LARGE_IN_A_PROCESS (32 * BH_KIB)

static enum bh_fit weigh(const struct bh_evidence *evidence)
{
	if (!evidence->copy_bytes || evidence->copy_bytes * 2 < evidence->bytes)
		return BH_NO_FIT;
	if (evidence->kind == &bh_ets_table_kind)
		return evidence->bytes_per_copy < SMALL_IN_A_ROW ? BH_NO_FIT
		       : evidence->bytes_per_copy < LARGE_IN_A_ROW || bh_passes(evidence)
			       ? bh_if_large(evidence)
			       : BH_PROVES;
	// Requests that each fetch the same data drop it again.
	if (bh_passes(evidence))
		return BH_EXPLAINS;
	return evidence->bytes_per_copy >= LARGE_IN_A_PROCESS || bh_is_much(evidence)
		       ? BH_PROVES
		       : bh_if_large(evidence);
}

static void tell(struct bh_case *found)
{
	struct bh_finding *finding = &found->finding;
	if (found->table) {
		bh_headline(found, "%s %s the same %s again in row after row", found->who,
			    bh_verb(found, "stores", "store"), found->what);
		bh_advise(finding,
			  "ETS shares nothing between rows. Keep the repeated value once, in a row "
			  "of its own or in [[persistent_term|:persistent_term]], and store its "
			  "key.");
		return;
	}
	bh_advise(finding,
		  "Sending a term, fetching it from ETS or spawning a [[fun|function]] that "
		  "mentions it makes a copy. Give each process only the part that it needs, or "
		  "keep one copy in [[persistent_term|:persistent_term]] if it rarely changes.");
}

const struct bh_cause bh_copies_cause = {
	.name = "copies",
	.weigh = weigh,
	.tell = tell,
	.needs_look = true,
	.changes_data = true,
};
