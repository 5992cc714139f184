#include "analysis/diagnosis/rules.h"

static uint64_t weigh(const struct bh_verdict *verdict, const struct bh_group_row *group,
		      const struct bh_process_row *row)
{
	(void)verdict;
	return group->count >= BH_VERY_MANY
		       ? bh_min(row->unclaimed_bytes, bh_least_bytes(&row->vitals))
		       : 0;
}

static void report(struct bh_verdict *verdict, const struct bh_suspects *suspects)
{
	uint64_t total = verdict->reading.processes.process_count;
	uint64_t limit = verdict->node->process_limit;
	uint64_t count = suspects->count;
	bool is_near_limit = bh_is_near(total, limit) && count * 4 >= total;
	BH_AUTO_FREE char *predicate =
		bh_format("take %s each", bh_show_size(suspects->bytes / count).text);
	struct bh_finding *finding =
		bh_add_finding(verdict, suspects, &bh_process_count_kind, is_near_limit, predicate);
	uint64_t live = 0;
	BH_EACH(row, suspects->rows)
		live += (*row)->reached_bytes;
	bh_cite(finding, "%s of that is live data; the largest takes %s",
		bh_show_size(live / count).text,
		bh_show_size(bh_least_bytes(&suspects->largest->vitals)).text);
	bh_cite(finding, "the node has %s of the %s processes that it may",
		bh_show_count(total).text, bh_show_count(limit).text);
	finding->frame = suspects->largest->origin;
	bh_advise(finding, "%s",
		  is_near_limit ? "At the limit, spawning fails. See that these processes end when "
				  "their work does, or raise the limit with +P."
				: bh_process_count_kind.remedy);
}

static void find(struct bh_verdict *verdict)
{
	bh_judge_groups(verdict,
			&(struct bh_judge){.weigh = weigh, .report = report, .measure = BH_MEMORY});
}

const struct bh_finding_kind bh_process_count_kind = {
	.name = "process_count",
	.rules = {{.apply = find, .needs = BH_HAS_NODE}},
	.remedy = "If there should not be so many, see that they end when their work does. If "
		  "there should, hibernating idle ones (the option hibernate_after) shrinks each "
		  "to its live data.",
};
