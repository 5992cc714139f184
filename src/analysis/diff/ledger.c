// Resident bytes, a core's pages and a crash dump's counts are three measures. Sides that differ
// in that are compared only by the figures which both have.
#include "analysis/diff/findings.h"
#include "analysis/diff/steps.h"

static const char *basis_of(const struct bh_source *source)
{
	return !bh_source_has(source, BH_HAS_BLOCKS)              ? "allocated"
	       : bh_source_facts(source)->rss_bytes == BH_UNKNOWN ? "dumped"
								  : "resident";
}

// As a crash dump has it, from any source.
static uint64_t allocated_bytes(const struct bh_reading *reading, enum bh_line line)
{
	switch (line) {
	case BH_BINARIES:
		return reading->usage.vm.binary;
	case BH_ETS:
		return reading->usage.vm.ets;
	case BH_ATOMS:
		return reading->usage.vm.atom;
	case BH_CODE:
		return reading->usage.vm.code;
	case BH_HEAP_LIVE:
	case BH_STACKS:
	case BH_MAILBOXES:
	case BH_TORN:
		return reading->ledger.rows[line].bytes;
	default:
		return BH_UNKNOWN;
	}
}

// A core leaves out mapped files and pages of zeros.
static bool is_whole_in_core(enum bh_line line)
{
	return line != BH_HEAP_UNUSED && line != BH_PROCESS_OVERHEAD && line != BH_BINARIES &&
	       (line < BH_CODE || line == BH_TORN);
}

// A side with no page map counts blocks at their full size, touched or not. Against one that has
// the map, that spoils the same lines as a core's missing pages do.
static bool is_alike_without_pages(const struct bh_diff *diff, enum bh_line line)
{
	return diff->sides[BH_OLD]->reading.ledger.lacks_pages ==
		       diff->sides[BH_NEW]->reading.ledger.lacks_pages ||
	       is_whole_in_core(line);
}

static uint64_t line_bytes(const struct bh_diff *diff, enum bh_side side, enum bh_line line,
			   bool is_mixed)
{
	const struct bh_reading *reading = &diff->sides[side]->reading;
	bool is_listed =
		line == BH_TIMERS || line == BH_PERSISTENT_TERMS || line == BH_OWNERLESS_HEAP;
	if (!bh_source_has(reading->source, BH_HAS_WHOLE_FILE) &&
	    (is_listed || bh_source_has(reading->source, BH_HAS_BLOCKS)))
		return BH_UNKNOWN;
	if (!is_mixed && !is_alike_without_pages(diff, line))
		return BH_UNKNOWN;
	return is_mixed && (bh_has_one_dump(diff) || !is_whole_in_core(line))
		       ? allocated_bytes(reading, line)
		       : reading->ledger.rows[line].bytes;
}

static void doubt_heaps(struct bh_diff *diff)
{
	int64_t torn = diff->ledger.at[BH_TORN].growth_bytes;
	if (bh_magnitude(torn) < diff->least_bytes)
		return;
	for (struct bh_change *line = diff->ledger.at; line <= diff->ledger.at + BH_MAILBOXES;
	     line++) {
		line->is_inferred = true;
		if (line->weight < diff->least_bytes ||
		    !bh_is_torn_growth(line->growth_bytes, torn))
			continue;
		line->bytes[torn < 0 ? BH_OLD : BH_NEW] = BH_UNKNOWN;
		bh_change_settle(line);
	}
}

void bh_diff_ledger(struct bh_diff *diff)
{
	const char *basis = basis_of(bh_side_source(diff, BH_NEW));
	bool is_mixed = strcmp(basis, basis_of(bh_side_source(diff, BH_OLD))) != 0;
	struct bh_comparison lines = {0};
	diff->basis = is_mixed ? "allocated" : basis;
	for (enum bh_side side = 0; side < BH_SIDES; side++) {
		const struct bh_reading *reading = &diff->sides[side]->reading;
		diff->total.bytes[side] =
			is_mixed ? reading->usage.vm.total : reading->ledger.total_bytes;
		if (!bh_source_has(reading->source, BH_HAS_WHOLE_FILE) &&
		    bh_source_has(reading->source, BH_HAS_BLOCKS))
			diff->total.bytes[side] = BH_UNKNOWN;
		diff->total.counts[side] = reading->processes.rows.count;
		for (enum bh_line line = 0; line < BH_LINES; line++)
			bh_compare(&lines, side, line, bh_line_name(line),
				   line_bytes(diff, side, line, is_mixed), BH_UNKNOWN);
	}
	bh_comparison_close(&lines, (bool[]){true, true});
	diff->ledger = lines.rows;
	doubt_heaps(diff);
	// A dump sizes messages without their headers, and timers from their printed form.
	if (bh_has_one_dump(diff))
		diff->ledger.at[BH_MAILBOXES].is_inferred = true;
	else if (!bh_source_has(bh_side_source(diff, BH_NEW), BH_HAS_BLOCKS))
		diff->ledger.at[BH_TIMERS].is_inferred = true;
}
