#include "analysis/diagnosis/judge.h"

#include "analysis/diagnosis/rules.h"

#define ADDRESS_OF(name) &bh_##name##_kind,
const struct bh_finding_kind *const bh_finding_kinds[] = {BH_EACH_FINDING_KIND(ADDRESS_OF) NULL};

// A node that has not crashed lacks nothing by having no crash to judge.
static void apply(struct bh_verdict *verdict, const struct bh_finding_kind *kind)
{
	for (size_t i = 0; i < BH_COUNT(kind->rules) && kind->rules[i].apply; i++) {
		if (bh_source_has(verdict->source, kind->rules[i].needs)) {
			kind->rules[i].apply(verdict);
			return;
		}
	}
	if (!(kind->rules->needs & BH_HAS_CRASH))
		BH_PUSH(verdict->unjudged, kind->name);
}

// Whether a binary is wasted depends on all of its holders.
static void doubt_shared_binaries(struct bh_verdict *verdict)
{
	BH_EACH(row, verdict->reading.processes.rows) {
		if (!row->binaries)
			continue;
		uint64_t judged = row->sole_binary_bytes + row->sole_backlog_binary_bytes +
				  row->binaries->dead_bytes;
		if (bh_less(row->binaries->referred_bytes, judged) < verdict->threshold_bytes)
			continue;
		BH_PUSH(verdict->unjudged, bh_pinned_binary_kind.name);
		BH_PUSH(verdict->unjudged, bh_dead_binaries_kind.name);
	}
}

static void compare_ledgers(struct bh_verdict *verdict)
{
	bh_sizes_init(&verdict->now, &verdict->reading);
	verdict->elapsed_ns = bh_max(verdict->now.taken_ns - verdict->before->taken_ns, 1);
	for (enum bh_line line = 0; line < BH_LINES; line++) {
		if (verdict->reading.ledger.rows[line].bytes != BH_UNKNOWN)
			verdict->reading.ledger.rows[line].growth_bytes =
				bh_growth(verdict, bh_subject(BH_LEDGER_LINE, line));
	}
}

struct bh_error *bh_judge_as_planned(struct bh_verdict *verdict, struct bh_source *source,
				     const struct bh_verdict_plan *plan,
				     const struct bh_sizes *before)
{
	struct bh_verdict_plan wanted = *plan;
	wanted.reading.processes.with_fingerprints = true;
	BH_TRY(bh_verdict_init(verdict, source, &wanted));
	verdict->before = before;
	if (before)
		compare_ledgers(verdict);
	bh_groups_init(&verdict->groups, &verdict->reading.processes);
	if (bh_source_has(source, BH_HAS_CRASH))
		bh_death_init(&verdict->death, bh_source_crash(source));
	if (!bh_source_has(source, BH_HAS_NODE))
		doubt_shared_binaries(verdict);
	for (size_t i = 0; bh_finding_kinds[i]; i++)
		apply(verdict, bh_finding_kinds[i]);
	verdict->problem_count = bh_findings_rank(&verdict->findings);
	return NULL;
}

struct bh_error *bh_judge_source(struct bh_verdict *verdict, struct bh_source *source,
				 struct bh_style style, const struct bh_sizes *before)
{
	return bh_judge_as_planned(
		verdict, source,
		&(struct bh_verdict_plan){.reading = {.processes = {.view = bh_verdict_view(style),
								    .may_add_up = true}},
					  .detail_share = 1},
		before);
}
