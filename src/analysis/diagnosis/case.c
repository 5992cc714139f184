#include "analysis/diagnosis/case.h"

void bh_case_destroy(struct bh_case *found)
{
	bh_finding_deinit(&found->finding);
	bh_entries_deinit(&found->sample);
	free(found->who);
	free(found->what);
	free((void *)found->suspects.rows.at);
	free((void *)found->examples.at);
	free(found);
}
