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

struct bh_error *bh_verdict_init(struct bh_verdict *verdict, struct bh_source *source,
				 struct bh_style style, const struct bh_sizes *before)
{
	// A byte counts in one finding only, and the more specific rule gets it.
	static bh_rule *const of_processes[] = {
		bh_find_mailboxes,     bh_find_monitors,       bh_find_pinned_binaries,
		bh_find_dead_binaries, bh_find_duplicates,     bh_find_garbage,
		bh_find_process_heaps, bh_find_process_counts,
	};
	static bh_rule *const of_stores[] = {
		bh_find_tables,          bh_find_persistent_terms,
		bh_find_atoms,           bh_find_timers,
		bh_find_ports,           bh_find_code,
		bh_find_native,          bh_find_ownerless_heaps,
		bh_find_fragmentation,   bh_find_preallocated,
		bh_find_cached_segments,
	};
	static bh_rule *const of_crashes[] = {
		bh_find_tables,
		bh_find_persistent_terms,
		bh_find_atoms,
		bh_find_timers,
		bh_find_ports,
		bh_find_code,
		bh_find_native,
		bh_find_unlisted_heaps,
		bh_find_unwritten_binaries,
		bh_find_preallocated,
		bh_find_failed_allocation,
	};
	// A core's size is known once its pages have been listed.
	if (source->facts.rss_bytes == BH_UNKNOWN && !source->crash)
		BH_TRY(bh_source_open_stores(source, true));
	uint64_t size_bytes = source->facts.rss_bytes == BH_UNKNOWN ? source->facts.total_bytes
								    : source->facts.rss_bytes;
	*verdict =
		(struct bh_verdict){source,
				    {style, DETAIL_ROWS, DETAIL_DEPTH},
				    bh_max(LEAST_THRESHOLD, bh_known(size_bytes) / THRESHOLD_SHARE),
				    .before = before};
	BH_TRY(bh_inventory_init(
		&verdict->inventory, source,
		&(struct bh_inventory_plan){{verdict->view, verdict->threshold_bytes, true}},
		true));
	if (before)
		compare_ledgers(verdict);
	bh_groups_init(&verdict->groups, &verdict->inventory.census);
	for (size_t i = 0; i < BH_COUNT(of_processes); i++)
		of_processes[i](verdict);
	if (source->crash)
		bh_death_init(&verdict->death, source->crash);
	for (size_t i = 0; source->crash && i < BH_COUNT(of_crashes); i++)
		of_crashes[i](verdict);
	for (size_t i = 0; !source->crash && verdict->inventory.stores && i < BH_COUNT(of_stores);
	     i++)
		of_stores[i](verdict);
	verdict->problem_count = bh_findings_rank(&verdict->findings);
	return NULL;
}

void bh_verdict_deinit(struct bh_verdict *verdict)
{
	bh_findings_deinit(&verdict->findings);
	bh_death_deinit(&verdict->death);
	bh_groups_deinit(&verdict->groups);
	bh_sizes_deinit(&verdict->now);
	bh_inventory_deinit(&verdict->inventory);
}
