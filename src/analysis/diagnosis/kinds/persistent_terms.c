#include "analysis/diagnosis/rules.h"

#define SHOWN_KEYS 3

static void find(struct bh_verdict *verdict)
{
	const struct bh_reading *reading = &verdict->reading;
	uint64_t bytes = 0;
	uint64_t literal_bytes = 0;
	BH_EACH(row, reading->summaries.terms)
		bytes += row->total_bytes;
	BH_EACH(allocator, reading->usage.allocators)
		literal_bytes +=
			strcmp(allocator->name, "literal_alloc") ? 0 : allocator->carrier_bytes;
	if (bytes < verdict->threshold_bytes)
		return;

	uint64_t count = reading->stores->terms.count;
	uint64_t room =
		bh_source_has(verdict->source, BH_HAS_ADDRESSES) ? verdict->node->literals.size : 0;
	bool is_near_limit = bh_is_near(literal_bytes, room);
	struct bh_finding *finding = bh_findings_add(
		&verdict->findings, &bh_persistent_terms_kind, is_near_limit, bytes,
		bh_format("%s persistent %s %s", bh_show_count(count).text,
			  bh_plural(count, "term takes", "terms take"), bh_show_size(bytes).text));
	for (size_t i = 0; i < bh_min(reading->summaries.terms.count, SHOWN_KEYS); i++) {
		const struct bh_term_row *row = &reading->summaries.terms.at[i];
		if (!i || row->total_bytes * 20 >= bytes)
			bh_cite(finding, "%s: %s with the key %s, holding %s",
				bh_show_size(row->total_bytes).text, bh_show_count(row->count).text,
				row->key, row->shape);
	}
	if (room)
		bh_cite(finding, "literals have %s of the %s that is set aside for them",
			bh_show_size(literal_bytes).text, bh_show_size(room).text);
	bh_advise(finding, "%s%s",
		  is_near_limit ? "When that room is full the VM ends; +MIscs enlarges it. " : "",
		  bh_persistent_terms_kind.remedy);
	bh_point_to(verdict, finding, "memory", NULL);
	bh_cite_growth(verdict, finding, bh_subject(BH_LEDGER_LINE, BH_PERSISTENT_TERMS));
}

const struct bh_finding_kind bh_persistent_terms_kind = {
	.name = "persistent_terms",
	.rules = {{.apply = find, .needs = BH_HAS_NODE}},
	.remedy = "A persistent term lasts until it is erased, and each change scans every "
		  "process. Erase those that are done with, and keep data that is per user or per "
		  "request in ETS.",
};
