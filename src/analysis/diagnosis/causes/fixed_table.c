// A table that is fixed only marks the rows that are deleted, and frees them when it is released.
#include "analysis/diagnosis/causes/common.h"

static enum bh_fit weigh(const struct bh_evidence *evidence)
{
	if (!evidence->deleted_bytes)
		return BH_NO_FIT;
	if (evidence->deleted_bytes == BH_UNKNOWN)
		return bh_is_large(evidence) ? BH_FITS : BH_NO_FIT;
	if (evidence->deleted_bytes * 2 >= evidence->bytes)
		return bh_passes(evidence) ? BH_EXPLAINS : BH_PROVES;
	return evidence->deleted_bytes * 5 >= evidence->bytes ? bh_by_growth(evidence) : BH_NO_FIT;
}

static void tell(struct bh_case *found)
{
	struct bh_finding *finding = &found->finding;
	const struct bh_ets *table = &found->table->ets;
	const struct bh_process_row *fixer =
		bh_reading_process(&found->verdict->reading, table->fixer);
	bh_headline(found, "%s %s fixed, and so %s deleted rows", found->who,
		    bh_verb(found, "is", "are"),
		    found->evidence.deleted_bytes == BH_UNKNOWN
			    ? "may be keeping"
			    : bh_verb(found, "keeps its", "keep their"));
	if (fixer) {
		BH_SAID who = bh_pid_words(found->verdict, table->fixer);
		BH_SAID activity = bh_activity_words(found->verdict, fixer);
		bh_cite(finding, "%s holds the fixation, and is %s", who, activity);
		finding->frame = fixer->own_frame;
		bh_point_to_process(found->verdict, finding, table->fixer);
	}
	bh_advise(finding,
		  "%s call [[ets:safe_fixtable(Table, false)|:ets.safe_fixtable(table, false)]] as "
		  "soon "
		  "as its traversal ends, in an `after` clause. The rows are also freed if that "
		  "process ends.",
		  fixer ? "Have that process" : "Have the process that fixed it");
}

const struct bh_cause bh_fixed_table_cause = {
	.name = "fixed_table",
	.weigh = weigh,
	.tell = tell,
};
