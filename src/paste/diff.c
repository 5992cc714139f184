// A histogram gives a range for the size of each block. The blocks that were added are sized by
// the lower ends, on the assumption that the others stayed as they were.
#include "paste/diff.h"

#include "analysis/diff/findings.h"
#include "paste/estimate.h"

#define SHOWN_ROWS 3

static const struct purpose {
	const struct bh_finding_kind *kind;
	const char *subject;
} purposes[BH_PURPOSES] = {
	[BH_PURPOSE_HEAPS] = {&bh_process_heap_kind, "process heaps"},
	[BH_PURPOSE_MESSAGES] = {&bh_mailbox_kind, "messages"},
	[BH_PURPOSE_PROCESSES] = {&bh_process_count_kind, "the control blocks of processes"},
	[BH_PURPOSE_MONITORS] = {&bh_monitors_kind, "links and monitors"},
	[BH_PURPOSE_TIMERS] = {&bh_timers_kind, "pending timers"},
	[BH_PURPOSE_BINARIES] = {&bh_binaries_kind, "binaries"},
	[BH_PURPOSE_ETS] = {&bh_ets_table_kind, "ETS tables"},
	[BH_PURPOSE_PERSISTENT_TERMS] = {&bh_persistent_terms_kind, "persistent terms"},
	[BH_PURPOSE_ATOMS] = {&bh_atoms_kind, "atoms"},
	[BH_PURPOSE_CODE] = {&bh_code_kind, "code"},
	[BH_PURPOSE_PORTS] = {&bh_ports_kind, "ports and their queues"},
	[BH_PURPOSE_NATIVE] = {&bh_native_kind, "the memory of NIFs and drivers"},
};

// Whether both pastes have all of a purpose's blocks, and from the same call.
static bool is_comparable(const struct bh_estimate *estimates, enum bh_purpose purpose)
{
	const struct bh_pasted_share *old = &estimates[BH_OLD].shares[purpose];
	const struct bh_pasted_share *new = &estimates[BH_NEW].shares[purpose];
	return bh_paste_is_whole(estimates[BH_OLD].paste) &&
	       bh_paste_is_whole(estimates[BH_NEW].paste) && !old->allocator == !new->allocator &&
	       (new->allocator || (old->is_tagged && new->is_tagged));
}

static void compare_rows(const struct bh_estimate *estimates, enum bh_purpose purpose,
			 bh_changes *rows)
{
	struct bh_comparison comparison = {0};
	bool lists_all[BH_SIDES];
	for (enum bh_side side = 0; side < BH_SIDES; side++) {
		lists_all[side] = estimates[side].shares[purpose].is_tagged &&
				  bh_result_is_whole(&estimates[side].paste->allocations);
		BH_EACH(row, estimates[side].rows) {
			if (row->purpose != purpose)
				continue;
			BH_AUTO_FREE char *name = bh_format("%s under %s", row->type, row->origin);
			bh_compare(&comparison, side, bh_text_key(name), name,
				   row->block_count == BH_UNKNOWN ? BH_UNKNOWN
								  : row->blocks.documented.bytes,
				   row->block_count)
				->is_inferred = true;
		}
	}
	bh_comparison_close(&comparison, lists_all);
	*rows = comparison.rows;
	bh_changes_rank(rows);
}

static void find_growth(struct bh_diff *diff, const struct bh_estimate *estimates,
			enum bh_purpose purpose, const bh_changes *rows)
{
	struct bh_blocks old = estimates[BH_OLD].shares[purpose].blocks;
	struct bh_blocks new = estimates[BH_NEW].shares[purpose].blocks;
	bool is_whole = is_comparable(estimates, purpose);
	int64_t growth = is_whole ? (int64_t)(new.documented.bytes - old.documented.bytes) : 0;
	BH_EACH(row, *rows)
		growth += is_whole || row->growth_bytes == BH_NO_CHANGE ? 0 : row->growth_bytes;
	struct bh_finding *finding =
		bh_add_growth(diff, purposes[purpose].kind, purposes[purpose].subject, growth, 0);
	if (!finding)
		return;
	uint64_t most = bh_sure_bounds(&estimates[BH_NEW], new).bytes_max;
	finding->bytes_max = is_whole && most != BH_UNKNOWN
				     ? bh_max(bh_less(most, old.documented.bytes), finding->bytes)
				     : BH_UNKNOWN;
	finding->sure_bytes_max = finding->bytes_max;
	finding->is_inferred = true;
	finding->process_count = BH_UNKNOWN;
	free(finding->summary);
	finding->summary = bh_format(
		"%s grew by %s, if the blocks that were there kept their sizes",
		purposes[purpose].subject,
		bh_show_bounds((struct bh_bounds){finding->bytes, finding->bytes_max}).text);
	if (is_whole)
		bh_cite_counts(finding, "blocks", (uint64_t[]){old.count, new.count});
	for (size_t i = 0; i < bh_min(rows->count, SHOWN_ROWS); i++) {
		if (rows->at[i].growth_bytes > 0)
			bh_cite_change(finding, "in blocks of", &rows->at[i]);
	}
	const char *node = estimates[BH_NEW].paste->node;
	bh_set_command(finding, diff->style, "why", node ? node : "PID", " --over 60s");
}

// Only lines whose sizes are bounded on both sides, and in the same way.
static void compare_ledgers(struct bh_diff *diff, const struct bh_estimate *estimates,
			    bh_strings *warnings)
{
	struct bh_comparison lines = {0};
	bool is_alike = true;
	for (enum bh_purpose purpose = 0; purpose < BH_PURPOSES; purpose++) {
		const struct bh_pasted_share *old = &estimates[BH_OLD].shares[purpose];
		const struct bh_pasted_share *new = &estimates[BH_NEW].shares[purpose];
		is_alike &= !old->allocator == !new->allocator && old->is_tagged == new->is_tagged;
	}
	is_alike &= (estimates[BH_OLD].carrier_bytes == BH_UNKNOWN) ==
		    (estimates[BH_NEW].carrier_bytes == BH_UNKNOWN);
	for (enum bh_side side = 0; side < BH_SIDES; side++) {
		bool is_known = is_alike && bh_paste_is_whole(estimates[side].paste);
		BH_EACH(line, estimates[side].ledger)
			bh_compare(&lines, side, bh_text_key(line->name), line->name,
				   is_known ? line->blocks.documented.bytes : BH_UNKNOWN,
				   BH_UNKNOWN)
				->is_inferred = true;
		diff->total.bytes[side] = is_known ? estimates[side].total_bytes : BH_UNKNOWN;
		diff->total.counts[side] = estimates[side].process_count;
	}
	bh_comparison_close(&lines, (bool[]){true, true});
	diff->ledger = lines.rows;
	if (!is_alike)
		bh_strings_add(warnings,
			       "the two pastes are of different calls, or of nodes that tag "
			       "different blocks, so their totals cannot be compared");
}

void bh_compare_pastes(struct bh_diff *diff, const struct bh_paste *old, struct bh_paste *new,
		       struct bh_style style)
{
	struct bh_estimate estimates[BH_SIDES];
	bh_estimate_init(&estimates[BH_OLD], old);
	bh_estimate_init(&estimates[BH_NEW], new);
	bh_diff_init(diff, style, new->argument);
	diff->is_whole = bh_paste_is_whole(old) && bh_paste_is_whole(new);
	diff->basis = "pasted";
	bh_set_threshold(diff, estimates[BH_NEW].threshold_bytes);
	compare_ledgers(diff, estimates, &new->warnings);
	for (enum bh_purpose purpose = 0; purpose < BH_PURPOSES; purpose++) {
		bh_changes rows;
		compare_rows(estimates, purpose, &rows);
		if (purposes[purpose].kind)
			find_growth(diff, estimates, purpose, &rows);
		bh_changes_take(&diff->allocations, &rows);
	}
	for (enum bh_side side = 0; side < BH_SIDES; side++)
		bh_estimate_deinit(&estimates[side]);
	bh_diff_rank(diff);
	BH_EACH(warning, old->warnings)
		bh_strings_add(&new->warnings, "in the old source, %s", *warning);
}
