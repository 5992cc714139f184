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
	bool repeats = peer || (own > 2 * verdict->reading.processes.process_count &&
				bh_source_has(verdict->source, BH_HAS_NODE));
	BH_AUTO_FREE char *predicate =
		bh_format("%s set %s %s", bh_plural(suspects->count, "has", "have"),
			  bh_show_count(monitors + aliases).text,
			  !aliases   ? "monitors"
			  : monitors ? "monitors and aliases"
				     : "aliases");
	struct bh_finding *finding =
		bh_add_finding(verdict, suspects, &bh_monitors_kind, repeats, predicate);
	bh_cite_largest(verdict, finding, suspects);
	if (peer)
		bh_cite(finding, "most of its monitors are on one process, %s",
			bh_show_pid(verdict->node, peer).text);
	bh_advise(finding, "%s",
		  aliases > monitors
			  ? "An alias lasts until it is given up. Call unalias/1 when the reply "
			    "has come or timed out, or create it with the option reply."
			  : bh_monitors_kind.remedy);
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
	bool repeats = count_of(suspects->largest, BH_MONITORED) >
			       2 * verdict->reading.processes.process_count &&
		       bh_source_has(verdict->source, BH_HAS_NODE);
	BH_AUTO_FREE char *predicate =
		bh_format("%s %s, and %s set by others", bh_plural(suspects->count, "has", "have"),
			  bh_show_many(links, "link", "links").text,
			  bh_show_many(monitors, "monitor", "monitors").text);
	struct bh_finding *finding =
		bh_add_finding(verdict, suspects, &bh_monitors_kind, repeats, predicate);
	bh_cite_largest(verdict, finding, suspects);
	bh_advise(finding, "%s",
		  repeats ? "There are more of them than processes. Its clients, perhaps on other "
			    "nodes, should call demonitor(Ref, [flush]) when a request is over."
			  : "This is usual for a supervisor or a registry. It shrinks with the "
			    "number of processes at the other end.");
}

// The far ends of the monitors that have been reported are not to be reported again.
static void claim_far_ends(struct bh_verdict *verdict, size_t first_finding)
{
	uint64_t pool = 0;
	for (size_t i = first_finding; i < verdict->findings.count; i++)
		pool += verdict->findings.at[i].bytes / 2;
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
	size_t first_finding = verdict->findings.count;
	bh_judge_groups(
		verdict,
		&(struct bh_judge){.weigh = weigh_set, .report = report_set, .measure = BH_TIES});
	claim_far_ends(verdict, first_finding);
	bh_judge_groups(verdict, &(struct bh_judge){.weigh = weigh_received,
						    .report = report_received,
						    .measure = BH_TIES});
}

const struct bh_finding_kind bh_monitors_kind = {
	.name = "monitors",
	.rules = {{.apply = find}},
	.remedy = "A monitor lasts until its target ends. Call demonitor(Ref, [flush]) when the "
		  "request is over, or keep one monitor for each target.",
};
