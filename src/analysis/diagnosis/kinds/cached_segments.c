#include "analysis/diagnosis/rules.h"

static void find(struct bh_verdict *verdict)
{
	const struct bh_ledger *ledger = &verdict->reading.ledger;
	const struct bh_usage *usage = &verdict->reading.usage;
	uint64_t bytes = ledger->lacks_pages ? bh_most_resident(ledger, usage->cached_bytes)
					     : ledger->rows[BH_CACHED_SEGMENTS].bytes;
	if (bh_known(bytes) < verdict->threshold_bytes)
		return;
	struct bh_case *found = bh_open_case(
		verdict, &bh_cached_segments_kind, bytes, bh_format("the VM"),
		bh_format("keeps %s%s that it has freed, to use again",
			  ledger->lacks_pages ? "up to " : "", bh_show_size(bytes).text));
	struct bh_finding *finding = &found->finding;
	uint64_t in_super = 0;
	BH_EACH(share, usage->shares)
		in_super += strcmp(share->place, "super carrier") ? 0 : share->bytes;
	if (in_super)
		bh_cite(finding, "%s lies in the super carrier (+MMscs)",
			bh_show_size(in_super).text);
	if (ledger->lacks_pages) {
		finding->is_inferred = true;
		bh_cite(finding, BH_AT_MOST);
	} else if (usage->cached_count) {
		bh_cite(finding,
			"the cache has %s of %s of address space; only the pages that were used "
			"are resident, and only those count here",
			bh_show_many(usage->cached_count, "segment", "segments").text,
			bh_show_size(usage->cached_bytes).text);
	}
	if (in_super * 2 > bytes)
		bh_suggest(finding,
			   "This is no leak. With +MMscrpm false, what is freed in the super "
			   "carrier goes back to the system.");
}

const struct bh_finding_kind bh_cached_segments_kind = {
	.name = "cached_segments",
	.rules = {{.apply = find, .needs = BH_HAS_BLOCKS}},
	.trails = true,
	.is_bounded = true,
	.line = BH_CACHED_SEGMENTS,
	.remedy = "This is no leak, and matters only near a memory limit. +MMmcs 0 turns the cache "
		  "off, at some cost in speed.",
};
