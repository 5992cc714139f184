#include "analysis/diagnosis/rules.h"

#define MANY_SET 100
#define MANY_RECEIVED 1000

static uint64_t count_of(const struct bh_process_row *row, enum bh_tie kind)
{
	return bh_known(row->vitals.ties.counts[kind]);
}

static uint64_t weigh_set(const struct bh_verdict *verdict, const struct bh_group_row *group,
			  const struct bh_process_row *row)
{
	(void)verdict;
	(void)group;
	return count_of(row, BH_MONITORING) + count_of(row, BH_ALIAS) >= MANY_SET * row->count
		       ? row->vitals.ties.monitoring_bytes
		       : 0;
}

static bool outnumber_processes(const struct bh_verdict *verdict, uint64_t count)
{
	return count > 2 * verdict->reading.processes.process_count &&
	       bh_source_has(verdict->source, BH_HAS_NODE);
}

// One monitor for each process that there is can be right; more, or most on one, cannot.
static void report_set(struct bh_verdict *verdict, const struct bh_suspects *suspects)
{
	const struct bh_process_row *largest = suspects->largest;
	uint64_t monitors = 0;
	uint64_t aliases = 0;
	BH_EACH(row, suspects->rows) {
		monitors += count_of(*row, BH_MONITORING);
		aliases += count_of(*row, BH_ALIAS);
	}
	bh_term peer = largest->vitals.ties.usual_peer;
	uint64_t own = count_of(largest, BH_MONITORING) + count_of(largest, BH_ALIAS);
	bool repeats = peer || outnumber_processes(verdict, own);
	struct bh_case *found = bh_open_process_case(
		verdict, &bh_monitors_kind, suspects,
		bh_format("%s set %s %s", bh_plural(suspects->count, "has", "have"),
			  bh_show_count(monitors + aliases).text,
			  !aliases   ? "monitors"
			  : monitors ? "monitors and aliases"
				     : "aliases"));
	found->subject.measure = BH_TIES;
	found->evidence.hoard = (struct bh_hoard_evidence){
		.what = aliases > monitors ? BH_ALIAS_HOARD : BH_MONITOR_HOARD,
		.count = monitors + aliases,
		.useless_count = repeats ? monitors + aliases : 0};
	BH_SAID target = peer ? bh_pid_words(verdict, peer) : NULL;
	if (peer)
		bh_cite(&found->finding, "most of its monitors are on one process, %s", target);
	else if (repeats)
		bh_cite(&found->finding, "that is far more than the node has processes");
	bh_cite_suspects(found);
}

static uint64_t weigh_received(const struct bh_verdict *verdict, const struct bh_group_row *group,
			       const struct bh_process_row *row)
{
	(void)verdict;
	(void)group;
	const uint64_t *shares = row->vitals.ties.shares;
	return count_of(row, BH_LINK) + count_of(row, BH_MONITORED) >= MANY_RECEIVED * row->count
		       ? 2 * bh_min(shares[BH_LINK] + shares[BH_MONITORED], row->unclaimed_bytes)
		       : 0;
}

static void report_received(struct bh_verdict *verdict, const struct bh_suspects *suspects)
{
	uint64_t links = 0;
	uint64_t monitors = 0;
	BH_EACH(row, suspects->rows) {
		links += count_of(*row, BH_LINK);
		monitors += count_of(*row, BH_MONITORED);
	}
	bool repeats = outnumber_processes(verdict, count_of(suspects->largest, BH_MONITORED));
	struct bh_case *found = bh_open_process_case(
		verdict, &bh_monitors_kind, suspects,
		bh_format("%s %s, and %s set by others", bh_plural(suspects->count, "has", "have"),
			  bh_show_many(links, "link", "links").text,
			  bh_show_many(monitors, "monitor", "monitors").text));
	found->is_usual = !repeats;
	if (repeats) {
		found->subject.measure = BH_TIES;
		found->evidence.hoard = (struct bh_hoard_evidence){.what = BH_FOREIGN_MONITOR_HOARD,
								   .count = monitors,
								   .useless_count = monitors};
	}
	bh_cite(&found->finding, "%s",
		repeats ? "that is far more than the node has processes"
			: "that is usual for a supervisor or a registry, and shrinks with the "
			  "number "
			  "of processes at the other end");
	bh_cite_suspects(found);
}

// The far ends of the monitors that have been reported are not to be reported again.
static void claim_far_ends(struct bh_verdict *verdict, size_t first_case)
{
	uint64_t pool = 0;
	for (size_t i = first_case; i < verdict->cases.count; i++)
		pool += verdict->cases.at[i]->finding.bytes / 2;
	BH_EACH_ROW(row, &verdict->reading.processes) {
		uint64_t *share = &row->vitals.ties.shares[BH_MONITORED];
		uint64_t covered = count_of(row, BH_MONITORED) >= MANY_SET * row->count
					   ? bh_min(pool, *share)
					   : 0;
		pool -= covered;
		*share -= covered;
		row->unclaimed_bytes = bh_less(row->unclaimed_bytes, covered);
	}
}

static void find(struct bh_verdict *verdict)
{
	size_t first_case = verdict->cases.count;
	bh_judge_groups(verdict, &(struct bh_judge){.weigh = weigh_set, .report = report_set});
	claim_far_ends(verdict, first_case);
	bh_judge_groups(verdict,
			&(struct bh_judge){.weigh = weigh_received, .report = report_received});
}

const struct bh_finding_kind bh_monitors_kind = {
	.name = "monitors",
	.rules = {{.apply = find}},
	.line = BH_HEAP_LIVE,
};
