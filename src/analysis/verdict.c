#include "analysis/verdict.h"

#include "analysis/findings/rules.h"

#define LEAST_THRESHOLD (5 * BH_MIB)
#define THRESHOLD_SHARE 50 // of the resident size
#define DETAIL_ROWS 12
#define DETAIL_DEPTH 16

struct bh_error *bh_take_baseline(struct bh_sizes *sizes, struct bh_source *source)
{
	struct bh_inventory inventory;
	struct bh_error *error =
		bh_inventory_init(&inventory, source,
				  &(struct bh_inventory_plan){{.detail_bytes = BH_UNKNOWN}}, false);
	if (!error)
		bh_sizes_init(sizes, &inventory);
	bh_inventory_deinit(&inventory);
	return error;
}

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

struct bh_view bh_verdict_view(struct bh_style style)
{
	return (struct bh_view){style, DETAIL_ROWS, DETAIL_DEPTH};
}

static struct bh_error *read_node(struct bh_verdict *verdict, struct bh_source *source,
				  const struct bh_verdict_plan *plan, bool with_fingerprints)
{
	*verdict = (struct bh_verdict){source, plan->inventory.census.view};
	// A core's size is known once its pages have been listed.
	if (source->facts.rss_bytes == BH_UNKNOWN && !source->crash &&
	    !source->facts.is_one_process)
		BH_TRY(bh_source_open_stores(source, true));
	uint64_t size_bytes = source->facts.rss_bytes == BH_UNKNOWN ? source->facts.total_bytes
								    : source->facts.rss_bytes;
	verdict->threshold_bytes = bh_max(LEAST_THRESHOLD, bh_known(size_bytes) / THRESHOLD_SHARE);
	struct bh_inventory_plan wanted = plan->inventory;
	wanted.census.detail_bytes = verdict->threshold_bytes / plan->detail_share;
	wanted.census.with_fingerprints = with_fingerprints;
	if (!plan->only_processes)
		return bh_inventory_init(&verdict->inventory, source, &wanted, true);
	verdict->inventory = (struct bh_inventory){source, wanted};
	return bh_census_init(&verdict->inventory.census, source, &wanted.census);
}

struct bh_error *bh_verdict_read(struct bh_verdict *verdict, struct bh_source *source,
				 const struct bh_verdict_plan *plan)
{
	return read_node(verdict, source, plan, false);
}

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

static void judge(struct bh_verdict *verdict, const struct bh_sizes *before)
{
	const struct bh_crash *crash = verdict->source->crash;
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
}

struct bh_error *bh_verdict_init_planned(struct bh_verdict *verdict, struct bh_source *source,
					 const struct bh_verdict_plan *plan,
					 const struct bh_sizes *before)
{
	BH_TRY(read_node(verdict, source, plan, true));
	judge(verdict, before);
	return NULL;
}

struct bh_error *bh_verdict_init(struct bh_verdict *verdict, struct bh_source *source,
				 struct bh_style style, const struct bh_sizes *before)
{
	return bh_verdict_init_planned(
		verdict, source, &(struct bh_verdict_plan){{{bh_verdict_view(style)}}, 1}, before);
}

void bh_verdict_deinit(struct bh_verdict *verdict)
{
	bh_findings_deinit(&verdict->findings);
	bh_death_deinit(&verdict->death);
	bh_groups_deinit(&verdict->groups);
	bh_sizes_deinit(&verdict->now);
	bh_inventory_deinit(&verdict->inventory);
}
