#include "analysis/diagnosis/verdict.h"

#define LEAST_THRESHOLD (5 * BH_MIB)
#define THRESHOLD_SHARE 50 // of the resident size
#define DETAIL_ROWS 12
#define DETAIL_DEPTH 16

struct bh_error *bh_take_baseline(struct bh_sizes *sizes, struct bh_source *source)
{
	struct bh_reading reading;
	struct bh_error *error =
		bh_reading_init(&reading, source,
				&(struct bh_reading_plan){.processes = {.detail_bytes = BH_UNKNOWN,
									.may_add_up = true}},
				false);
	if (!error)
		bh_sizes_init(sizes, &reading);
	bh_reading_deinit(&reading);
	return error;
}

struct bh_view bh_verdict_view(struct bh_style style)
{
	return (struct bh_view){.style = style, .limit = DETAIL_ROWS, .depth = DETAIL_DEPTH};
}

struct bh_error *bh_verdict_init(struct bh_verdict *verdict, struct bh_source *source,
				 const struct bh_verdict_plan *plan)
{
	*verdict = (struct bh_verdict){.source = source,
				       .node = bh_source_node(source),
				       .view = plan->reading.processes.view};
	// A core's size is known once its pages have been listed.
	if (bh_source_facts(source)->rss_bytes == BH_UNKNOWN &&
	    bh_source_has(source, BH_HAS_BLOCKS))
		BH_TRY(bh_source_open_stores(source, true));
	uint64_t size_bytes = bh_source_facts(source)->rss_bytes == BH_UNKNOWN
				      ? bh_source_facts(source)->total_bytes
				      : bh_source_facts(source)->rss_bytes;
	verdict->threshold_bytes = bh_max(LEAST_THRESHOLD, bh_known(size_bytes) / THRESHOLD_SHARE);
	struct bh_reading_plan wanted = plan->reading;
	wanted.processes.detail_bytes = verdict->threshold_bytes / plan->detail_share;
	if (!plan->only_processes)
		return bh_reading_init(&verdict->reading, source, &wanted, true);
	verdict->reading =
		(struct bh_reading){.source = source, .node = verdict->node, .plan = wanted};
	return bh_process_table_init(&verdict->reading.processes, source, &wanted.processes);
}

void bh_verdict_deinit(struct bh_verdict *verdict)
{
	bh_findings_deinit(&verdict->findings);
	free((void *)verdict->unjudged.at);
	bh_death_deinit(&verdict->death);
	bh_groups_deinit(&verdict->groups);
	bh_sizes_deinit(&verdict->now);
	bh_reading_deinit(&verdict->reading);
}

int64_t bh_growth(const struct bh_verdict *verdict, uint64_t subject)
{
	return (int64_t)(bh_map_get(&verdict->now.values, subject) -
			 bh_map_get(&verdict->before->values, subject));
}
