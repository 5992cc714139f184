#include "analysis/diagnosis/judge.h"

#include "analysis/diagnosis/explain.h"
#include "analysis/diagnosis/growth/growth.h"
#include "analysis/diagnosis/rules.h"
#include "analysis/diagnosis/unmentioned.h"

#define NEAR_MEMORY_PERCENT 90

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
	for (enum bh_line line = 0; line < BH_LINES; line++) {
		struct bh_ledger_row *row = &verdict->reading.ledger.rows[line];
		if (bh_sum(row->bytes, verdict->series->lines[line]) != BH_UNKNOWN)
			row->growth_bytes = (int64_t)(row->bytes - verdict->series->lines[line]);
	}
}

void bh_open_cases(struct bh_verdict *verdict)
{
	if (verdict->groups.count)
		return;
	bh_groups_init(&verdict->groups, &verdict->reading.processes);
	if (!bh_source_has(verdict->source, BH_HAS_NODE))
		doubt_shared_binaries(verdict);
	for (size_t i = 0; bh_finding_kinds[i]; i++) {
		if (!bh_finding_kinds[i]->leads)
			apply(verdict, bh_finding_kinds[i]);
	}
	bh_find_unmentioned(verdict);
}

static void look_again(struct bh_verdict *verdict)
{
	BH_VEC(struct bh_case *) cases = {0};
	BH_EACH(found, verdict->cases) {
		bh_gather_growth(*found);
		if (bh_needs_look(&(*found)->evidence))
			BH_PUSH(cases, *found);
	}
	bh_look_again(verdict, cases.at, cases.count);
	free((void *)cases.at);
}

// The kernel kills the node at its cgroup's limit, whatever the memory is for. So near that, the
// first finding is a problem.
static void check_cgroup(struct bh_verdict *verdict)
{
	const struct bh_host *host = &bh_source_facts(verdict->source)->host;
	uint64_t limit = bh_known(host->cgroup_limit_bytes);
	uint64_t used = bh_less(limit, host->room_bytes);
	if (!limit || used * 100 < limit * NEAR_MEMORY_PERCENT)
		return;
	if (!verdict->findings.count) {
		struct bh_finding *added = bh_findings_add(
			&verdict->findings, &bh_vm_kind, true, verdict->reading.ledger.total_bytes,
			bh_format(
				"the node is near its memory limit, and nothing in it stands out"));
		added->cause = bh_near_limit_cause.name;
		bh_advise(added, "Raise the limit, or find what else in the cgroup uses memory.");
		bh_point_to(verdict, added, "memory", NULL);
	}
	verdict->findings.at->grade = BH_PROBLEM;
	verdict->findings.at->is_near_limit = true;
	bh_cite(verdict->findings.at,
		"its cgroup uses %s of the %s that it may, and at that the kernel kills it",
		bh_show_size(used).text, bh_show_size(limit).text);
}

static void close_cases(struct bh_verdict *verdict)
{
	look_again(verdict);
	BH_EACH(found, verdict->cases) {
		struct bh_case explained = **found;
		explained.finding = bh_copy_finding(&(*found)->finding);
		bh_explain(&explained);
		BH_PUSH(verdict->findings, explained.finding);
	}
	for (size_t i = 0; bh_finding_kinds[i]; i++) {
		if (bh_finding_kinds[i]->leads)
			apply(verdict, bh_finding_kinds[i]);
	}
	bh_findings_rank(&verdict->findings);
	check_cgroup(verdict);
}

struct bh_error *bh_judge_as_planned(struct bh_verdict *verdict, struct bh_source *source,
				     const struct bh_verdict_plan *plan,
				     const struct bh_series *series)
{
	BH_TRY(bh_verdict_init(verdict, source, plan));
	verdict->series = series;
	if (series)
		compare_ledgers(verdict);
	if (bh_source_has(source, BH_HAS_CRASH))
		bh_death_init(&verdict->death, bh_source_crash(source));
	bh_open_cases(verdict);
	if (!plan->is_first)
		close_cases(verdict);
	return NULL;
}

struct bh_verdict_plan bh_usual_plan(struct bh_style style)
{
	return (struct bh_verdict_plan){
		.reading = {.processes = {.view = bh_verdict_view(style), .may_add_up = true}},
		.detail_share = 1};
}

struct bh_error *bh_judge_source(struct bh_verdict *verdict, struct bh_source *source,
				 struct bh_style style, const struct bh_series *series)
{
	struct bh_verdict_plan plan = bh_usual_plan(style);
	return bh_judge_as_planned(verdict, source, &plan, series);
}
