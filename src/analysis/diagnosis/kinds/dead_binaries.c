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
	uint64_t idle_bytes = 0;
	BH_EACH(row, suspects->rows) {
		bh_binary_sum_add(&sum, (*row)->binaries);
		idle_bytes += bh_is_idle(*row) ? (*row)->binaries->dead_bytes : 0;
		// They were never among its own bytes, from which they are about to be taken.
		(*row)->unclaimed_bytes += (*row)->binaries->dead_bytes;
	}
	bool do_last =
		bh_keeps_dead_binaries(verdict, suspects->largest, idle_bytes * 2 > sum.dead_bytes);
	BH_AUTO_FREE char *predicate = bh_format(
		"%s %s that nothing can reach", bh_plural(suspects->count, "keeps", "keep"),
		bh_show_many(sum.dead_count, "binary", "binaries").text);
	struct bh_finding *finding =
		bh_add_finding(verdict, suspects, &bh_dead_binaries_kind, do_last, predicate);
	bh_cite(finding, "a full collection would free %s, and leave %s of binaries in use",
		bh_show_size(sum.dead_bytes).text,
		bh_show_size(sum.live_bytes + sum.queued_bytes).text);
	bh_cite_largest(verdict, finding, suspects);
	bh_cite_activity(verdict, finding, suspects->largest);
	finding->frame = suspects->largest->vitals.current;
	bh_point_to_binaries(verdict, finding);
	bh_advise(finding, "%s",
		  do_last ? bh_dead_binaries_kind.remedy
			  : "It will collect as it works. If they keep piling up they have reached "
			    "its old heap: set fullsweep_after to a low number for it.");
}

static void find(struct bh_verdict *verdict)
{
	bh_judge_groups(verdict, &(struct bh_judge){
					 .weigh = weigh, .report = report, .with_leftovers = true});
}

const struct bh_finding_kind bh_dead_binaries_kind = {
	.name = "dead_binaries",
	.rules = {{.apply = find}},
	.remedy =
		"A process collects only when it fills its heap, and one that just passes binaries "
		"on seldom does. Hibernate it when it goes idle (the option hibernate_after), or "
		"set fullsweep_after to a low number. erlang:garbage_collect(Pid) frees them now.",
};
