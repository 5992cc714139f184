#include "analysis/verdict.h"

#include "analysis/findings/rules.h"

#define LEAST_THRESHOLD (5 * BH_MIB)
#define THRESHOLD_SHARE 50 // of the resident size
#define DETAIL_ROWS 12

struct bh_error *bh_verdict_init(struct bh_verdict *verdict, struct bh_source *source,
				 struct bh_style style)
{
	// A byte counts in one finding only, and the more specific rule gets it.
	static bh_rule *const rules[] = {
		bh_find_mailboxes, bh_find_monitors,      bh_find_duplicates,
		bh_find_garbage,   bh_find_process_heaps, bh_find_process_counts,
	};
	*verdict = (struct bh_verdict){
		source,
		{style, DETAIL_ROWS, 1},
		bh_max(LEAST_THRESHOLD, bh_known(source->facts.rss_bytes) / THRESHOLD_SHARE)};
	BH_TRY(bh_census_init(
		&verdict->census, source,
		&(struct bh_census_plan){verdict->view, verdict->threshold_bytes, true}));
	bh_groups_init(&verdict->groups, &verdict->census);
	for (size_t i = 0; i < BH_COUNT(rules); i++)
		rules[i](verdict);
	verdict->problem_count = bh_findings_rank(&verdict->findings);
	return NULL;
}

void bh_verdict_deinit(struct bh_verdict *verdict)
{
	bh_findings_deinit(&verdict->findings);
	bh_groups_deinit(&verdict->groups);
	bh_census_deinit(&verdict->census);
}
