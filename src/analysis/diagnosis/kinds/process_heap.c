#include "analysis/diagnosis/makeup.h"
#include "analysis/diagnosis/rules.h"

#define SIBLING_RATIO 20 // a process this much smaller than the largest is not like it

static uint64_t weigh(const struct bh_verdict *verdict, const struct bh_group_row *group,
		      const struct bh_process_row *row)
{
	bool stands_out = row->unclaimed_bytes >= verdict->threshold_bytes * row->count;
	if (!stands_out &&
	    (group->count >= BH_VERY_MANY ||
	     bh_least_bytes(&row->vitals) * SIBLING_RATIO < group->largest_bytes * row->count))
		return 0;
	// What is left of a process after its backlog or its copies were claimed may be only spare
	// room.
	bool is_claimed = row->unclaimed_bytes < bh_whole_size(row);
	return !bh_has_terms(&row->vitals) || !is_claimed ||
			       bh_data_size(row) * 10 >= row->unclaimed_bytes
		       ? row->unclaimed_bytes
		       : 0;
}

static char *describe(const struct bh_suspects *suspects)
{
	uint64_t live = 0;
	uint64_t binaries = 0;
	BH_EACH(row, suspects->rows) {
		live += (*row)->reached_bytes + bh_known((*row)->vitals.stack_bytes);
		binaries += (*row)->own_binary_bytes;
	}
	const char *verb = bh_plural(suspects->count, "holds", "hold");
	if (!bh_has_terms(&suspects->largest->vitals))
		return bh_format("%s %s that could not be looked into", verb,
				 bh_show_size(suspects->bytes).text);
	bh_text predicate = {0};
	if ((live + binaries) * 4 < suspects->bytes * 3 &&
	    suspects->largest->live_bytes != BH_UNKNOWN)
		return bh_format("%s %s, of which %s is live data%s",
				 bh_plural(suspects->count, "takes", "take"),
				 bh_show_size(suspects->bytes).text,
				 bh_show_size(live + binaries).text,
				 binaries * 20 >= suspects->bytes ? " and binaries" : "");
	bh_text_printf(&predicate, "%s %s%s of live data", verb,
		       suspects->largest->live_bytes == BH_UNKNOWN ? "at least " : "",
		       bh_show_size(bh_min(live, suspects->bytes)).text);
	if (binaries * 20 >= suspects->bytes)
		bh_text_printf(&predicate, " and %s of binaries", bh_show_size(binaries).text);
	return bh_text_take(&predicate);
}

static void cite_stack(struct bh_case *found)
{
	const struct bh_process_row *row = found->suspects.largest;
	const struct bh_clues *clues = found->clues;
	if (!clues || !clues->repeat ||
	    row->vitals.stack_bytes < row->reached_bytes + row->own_binary_bytes)
		return;
	BH_SAID site = bh_site_words(found->verdict, clues->repeated);
	bh_cite(&found->finding, "%s of stack: %s of %s",
		bh_show_size(row->vitals.stack_bytes).text,
		bh_show_many(clues->repeat, "frame", "frames").text, site);
	if (bh_is_own(found->verdict->node, clues->repeated))
		found->finding.frame = clues->repeated;
}

static void report(struct bh_verdict *verdict, const struct bh_suspects *suspects)
{
	const struct bh_process_row *largest = suspects->largest;
	struct bh_case *found =
		bh_open_process_case(verdict, &bh_process_heap_kind, suspects, describe(suspects));
	struct bh_finding *finding = &found->finding;
	found->subject.measure = BH_DATA;
	bh_gather_clues(found);
	bh_gather_starters(found);
	cite_stack(found);
	bh_cite_data(found);
	bh_cite_sharing(verdict, finding, largest->binaries);
	if (largest->binaries && largest->binaries->spare_bytes * 10 >= suspects->bytes)
		bh_cite(finding,
			"%s of the binaries is room for appending, which a copy would not have",
			bh_show_size(largest->binaries->spare_bytes).text);
	bh_cite_suspects(found);
	if (bh_has_terms(&largest->vitals))
		bh_cite_makeup(found);
	const char *reason =
		bh_gap_reason(largest->lacks_room ? BH_GAP_TOO_LARGE : largest->vitals.gap);
	if (!largest->detail)
		bh_cite(finding, "what it holds is unknown: %s",
			reason ? reason : "it has ended since, or would not hold still again");
}

static void find(struct bh_verdict *verdict)
{
	bh_judge_groups(verdict, &(struct bh_judge){.weigh = weigh, .report = report});
}

const struct bh_finding_kind bh_process_heap_kind = {
	.name = "process_heap",
	.rules = {{.apply = find}},
	.line = BH_HEAP_LIVE,
};
