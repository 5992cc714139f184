#include "analysis/diagnosis/verdict.h"

#define LEAST_THRESHOLD (5 * BH_MIB)
#define THRESHOLD_SHARE 50   // of the resident size
#define LEAST_JUDGED_SHARE 4 // of the threshold, from which a backlog counts by its size
#define DETAIL_ROWS 12
#define DETAIL_DEPTH 16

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
	if (plan->threshold_bytes)
		verdict->threshold_bytes = plan->threshold_bytes;
	verdict->threshold_bytes /= 1 + plan->is_first;
	struct bh_reading_plan wanted = plan->reading;
	wanted.processes.with_fingerprints = true;
	wanted.processes.view.with_clues = verdict->view.with_clues = true;
	wanted.processes.detail_bytes = verdict->threshold_bytes / plan->detail_share;
	if (plan->may_drop_minors && bh_source_has(source, BH_HAS_HEAPS))
		wanted.processes.minor_bytes = verdict->threshold_bytes / LEAST_JUDGED_SHARE;
	struct bh_reading *reading = &verdict->reading;
	*reading = (struct bh_reading){.source = source, .node = verdict->node, .plan = wanted};
	BH_TRY(plan->only_processes
		       ? bh_process_table_init(&reading->processes, source, &wanted.processes)
		       : bh_reading_init(reading, source, &wanted, true));
	verdict->node_bytes =
		reading->stores ? bh_less(reading->ledger.total_bytes,
					  bh_known(reading->ledger.rows[BH_CACHED_SEGMENTS].bytes))
				: bh_known(size_bytes);
	return NULL;
}

void bh_verdict_deinit(struct bh_verdict *verdict)
{
	bh_findings_deinit(&verdict->findings);
	free((void *)verdict->unjudged.at);
	bh_death_deinit(&verdict->death);
	bh_groups_deinit(&verdict->groups);
	BH_EACH(found, verdict->cases)
		bh_case_destroy(*found);
	free((void *)verdict->cases.at);
	bh_reading_deinit(&verdict->reading);
}

bool bh_speaks_elixir(const struct bh_verdict *verdict)
{
	struct bh_style style = verdict->view.style;
	return style.is_chosen ? style.is_elixir : bh_source_facts(verdict->source)->is_elixir;
}

uint64_t bh_elapsed_ns(const struct bh_verdict *verdict)
{
	return bh_max(verdict->reading.taken_ns - verdict->series->taken_ns, 1);
}
