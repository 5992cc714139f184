#include "analysis/diagnosis/rules.h"

static uint64_t weigh(const struct bh_verdict *verdict, const struct bh_group_row *group,
		      const struct bh_process_row *row)
{
	(void)verdict;
	(void)group;
	return row->binaries ? row->binaries->dead_bytes : 0;
}

static void report(struct bh_verdict *verdict, const struct bh_suspects *suspects)
{
	struct bh_binary_sum sum = {0};
	BH_EACH(row, suspects->rows) {
		bh_binary_sum_add(&sum, (*row)->binaries);
		// They were never among its own bytes, from which they are about to be taken.
		(*row)->unclaimed_bytes += (*row)->binaries->dead_bytes;
	}
	struct bh_case *found = bh_open_process_case(
		verdict, &bh_dead_binaries_kind, suspects,
		bh_format("%s %s that nothing can reach",
			  bh_plural(suspects->count, "keeps", "keep"),
			  bh_show_many(sum.dead_count, "binary", "binaries").text));
	found->subject.measure = BH_DEAD_BINARIES;
	found->binary_bytes = found->evidence.dead_bytes = sum.dead_bytes;
	bh_cite(&found->finding, "a full collection would free %s, and leave %s of binaries in use",
		bh_show_size(sum.dead_bytes).text,
		bh_show_size(sum.live_bytes + sum.queued_bytes).text);
	bh_cite_suspects(found);
	bh_point_to_binaries(verdict, &found->finding);
}

static void find(struct bh_verdict *verdict)
{
	bh_judge_groups(verdict, &(struct bh_judge){
					 .weigh = weigh, .report = report, .with_leftovers = true});
}

const struct bh_finding_kind bh_dead_binaries_kind = {
	.name = "dead_binaries",
	.rules = {{.apply = find}},
	.is_bounded = true,
	.line = BH_BINARIES,
};
