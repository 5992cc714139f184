// A carrier goes back to the system only when its last block does.
#include "analysis/diagnosis/causes/common.h"

static enum bh_fit weigh(const struct bh_evidence *evidence)
{
	if (evidence->kind != &bh_fragmentation_kind || evidence->is_remainder)
		return BH_NO_FIT;
	if (!bh_is_much(evidence))
		return BH_EXPLAINS;
	// Heaps move as they are collected, and any server has such carriers when its clients
	// leave.
	return evidence->are_heaps_pinning && !bh_is_most(evidence) ? BH_FITS : BH_PROVES;
}

// The letter in the flag +M<letter>as.
static char flag_letter(const char *allocator)
{
	static const char *const names[] = {"Bbinary", "Dstd", "Eets",  "Ffix",    "Heheap",
					    "Lll",     "Ssl",  "Ttemp", "Rdriver", "Iliteral"};
	for (size_t i = 0; i < BH_COUNT(names); i++) {
		if (bh_starts_with(allocator, names[i] + 1))
			return names[i][0];
	}
	return 'u';
}

static const char *advice(char letter, bool has_owner)
{
	if (letter == 'B' && has_owner)
		return "Copy the survivors with [[binary:copy/1|:binary.copy/1]] once the burst is "
		       "over, so "
		       "that they move to fuller carriers.";
	if (letter == 'E' && has_owner)
		return "If the table is your own, copy the rows that are left into a new table and "
		       "delete the old one, so that they move to fuller carriers.";
	if (letter == 'H')
		return "A full collection moves each surviving heap to a fuller carrier.";
	return "Smooth the burst, or have the survivors made afresh after it.";
}

static void tell(struct bh_case *found)
{
	struct bh_finding *finding = &found->finding;
	if (!strcmp(found->what, "malloc")) {
		bh_advise(finding,
			  "Start the node with MALLOC_ARENA_MAX=2 in its environment, or preload "
			  "jemalloc. A NIF can call malloc_trim(0) after a burst.");
		return;
	}
	char letter = flag_letter(found->what);
	BH_AUTO_FREE char *fix = bh_format(
		"Nothing leaks: a carrier goes back only when its last block does. %s Smaller "
		"carriers (+M%clmbcs 512) help where the survivors are few and far between.",
		advice(letter, finding->pid), letter);
	bh_advise_text(finding, fix);
}

const struct bh_cause bh_sparse_carriers_cause = {
	.name = "sparse_carriers",
	.weigh = weigh,
	.tell = tell,
};
