#include "analysis/findings/judge.h"

#include "analysis/findings/rules.h"

enum {
	OF_PROCESSES = 1, // any source has these
	OF_MEMORY = 2,    // a whole node, or a snapshot or a core of one
	OF_DUMP = 4,
	OF_STORES = OF_MEMORY | OF_DUMP,
};

// A byte counts in one finding only, and the more specific rule gets it.
static const struct {
	bh_rule *apply;
	unsigned needs;
} rules[] = {
	{bh_find_mailboxes, OF_PROCESSES},
	{bh_find_monitors, OF_PROCESSES},
	{bh_find_pinned_binaries, OF_PROCESSES},
	{bh_find_dead_binaries, OF_PROCESSES},
	{bh_find_duplicates, OF_PROCESSES},
	{bh_find_garbage, OF_PROCESSES},
	{bh_find_process_heaps, OF_PROCESSES},
	{bh_find_process_counts, OF_PROCESSES},
	{bh_find_tables, OF_STORES},
	{bh_find_persistent_terms, OF_STORES},
	{bh_find_atoms, OF_STORES},
	{bh_find_timers, OF_STORES},
	{bh_find_ports, OF_STORES},
	{bh_find_code, OF_STORES},
	{bh_find_native, OF_STORES},
	{bh_find_ownerless_heaps, OF_MEMORY},
	{bh_find_fragmentation, OF_MEMORY},
	{bh_find_unlisted_heaps, OF_DUMP},
	{bh_find_unwritten_binaries, OF_DUMP},
	{bh_find_preallocated, OF_STORES},
	{bh_find_cached_segments, OF_MEMORY},
	{bh_find_failed_allocation, OF_DUMP},
};

static void compare_ledgers(struct bh_verdict *verdict)
{
	bh_sizes_init(&verdict->now, &verdict->inventory);
	verdict->elapsed_ns = bh_max(verdict->now.taken_ns - verdict->before->taken_ns, 1);
	for (enum bh_line line = 0; line < BH_LINES; line++) {
		if (verdict->inventory.ledger.rows[line].bytes != BH_UNKNOWN)
			verdict->inventory.ledger.rows[line].growth_bytes =
				bh_growth(verdict, bh_subject(BH_LEDGER_LINE, line));
	}
}

struct bh_error *bh_judge_as_planned(struct bh_verdict *verdict, struct bh_source *source,
				     const struct bh_verdict_plan *plan,
				     const struct bh_sizes *before)
{
	struct bh_verdict_plan wanted = *plan;
	wanted.inventory.census.with_fingerprints = true;
	BH_TRY(bh_verdict_init(verdict, source, &wanted));
	const struct bh_crash *crash = source->crash;
	unsigned has = OF_PROCESSES | (crash ? OF_DUMP : verdict->inventory.stores ? OF_MEMORY : 0);
	verdict->before = before;
	if (before)
		compare_ledgers(verdict);
	bh_groups_init(&verdict->groups, &verdict->inventory.census);
	if (crash)
		bh_death_init(&verdict->death, crash);
	for (size_t i = 0; i < BH_COUNT(rules); i++) {
		if (rules[i].needs & has)
			rules[i].apply(verdict);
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
