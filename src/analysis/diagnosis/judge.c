#include "analysis/diagnosis/judge.h"

#include "analysis/diagnosis/rules.h"

// A byte counts in one finding only, and the more specific rule gets it.
static const struct {
	bh_rule *apply;
	unsigned needs; // capabilities of the source
	// That is left unjudged without them, unless a rule that can be applied makes the same
	// kind.
	const char *kind;
} rules[] = {
	{.apply = bh_find_mailboxes},
	{.apply = bh_find_monitors},
	{.apply = bh_find_pinned_binaries},
	{.apply = bh_find_dead_binaries},
	{.apply = bh_find_duplicates, .needs = BH_HAS_NODE, .kind = "duplicates"},
	{.apply = bh_find_garbage},
	{.apply = bh_find_process_heaps},
	{.apply = bh_find_process_counts, .needs = BH_HAS_NODE, .kind = "process_count"},
	{.apply = bh_find_tables, .needs = BH_HAS_NODE, .kind = "ets_table"},
	{.apply = bh_find_persistent_terms, .needs = BH_HAS_NODE, .kind = "persistent_terms"},
	{.apply = bh_find_atoms, .needs = BH_HAS_NODE, .kind = "atoms"},
	{.apply = bh_find_timers, .needs = BH_HAS_NODE, .kind = "timers"},
	{.apply = bh_find_ports, .needs = BH_HAS_NODE, .kind = "ports"},
	{.apply = bh_find_code, .needs = BH_HAS_NODE, .kind = "code"},
	{.apply = bh_find_native, .needs = BH_HAS_NODE, .kind = "native"},
	{.apply = bh_find_ownerless_heaps, .needs = BH_HAS_BLOCKS, .kind = "ownerless_heap"},
	{.apply = bh_find_fragmentation, .needs = BH_HAS_BLOCKS, .kind = "fragmentation"},
	{.apply = bh_find_unlisted_heaps, .needs = BH_HAS_CRASH, .kind = "ownerless_heap"},
	{.apply = bh_find_unwritten_binaries, .needs = BH_HAS_CRASH},
	{.apply = bh_find_preallocated, .needs = BH_HAS_NODE, .kind = "preallocated"},
	{.apply = bh_find_cached_segments, .needs = BH_HAS_BLOCKS, .kind = "cached_segments"},
	{.apply = bh_find_failed_allocation, .needs = BH_HAS_CRASH},
};

// A kind is listed at its first rule.
static bool is_unjudged(const struct bh_source *source, size_t index)
{
	const char *kind = rules[index].kind;
	for (size_t i = 0; kind && i < BH_COUNT(rules); i++) {
		if (rules[i].kind && !strcmp(rules[i].kind, kind) &&
		    (i < index || bh_source_has(source, rules[i].needs)))
			return false;
	}
	return kind;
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
		BH_PUSH(verdict->unjudged, "pinned_binary");
		BH_PUSH(verdict->unjudged, "dead_binaries");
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
	const struct bh_crash *crash = bh_source_crash(source);
	verdict->before = before;
	if (before)
		compare_ledgers(verdict);
	bh_groups_init(&verdict->groups, &verdict->reading.processes);
	if (crash)
		bh_death_init(&verdict->death, crash);
	if (!bh_source_has(source, BH_HAS_NODE))
		doubt_shared_binaries(verdict);
	for (size_t i = 0; i < BH_COUNT(rules); i++) {
		if (bh_source_has(source, rules[i].needs))
			rules[i].apply(verdict);
		else if (is_unjudged(source, i))
			BH_PUSH(verdict->unjudged, rules[i].kind);
	}
	verdict->problem_count = bh_findings_rank(&verdict->findings);
	return NULL;
}

struct bh_error *bh_judge_source(struct bh_verdict *verdict, struct bh_source *source,
				 struct bh_style style, const struct bh_sizes *before)
{
	return bh_judge_as_planned(
		verdict, source,
		&(struct bh_verdict_plan){{{bh_verdict_view(style), .may_add_up = true}}, 1},
		before);
}
