#include "analysis/diagnosis/rules.h"

#define SHOWN_KEYS 3
#define MANY_TERMS 100

struct sampling {
	struct bh_case *found;
	pthread_mutex_t lock;
};

static struct bh_error *add_entry(void *context, struct bh_process *part, unsigned worker)
{
	(void)worker;
	struct sampling *sampling = context;
	pthread_mutex_lock(&sampling->lock);
	BH_EACH(row, part->rows)
		bh_entries_add(&sampling->found->sample, part, sampling->found->verdict->view.style,
			       bh_element(part, row->term, 2, 0), bh_element(part, row->term, 2, 1),
			       0);
	pthread_mutex_unlock(&sampling->lock);
	return NULL;
}

static void gather(struct bh_case *found, const struct bh_term_row *row)
{
	struct bh_verdict *verdict = found->verdict;
	const struct bh_store_summaries *summaries = &verdict->reading.summaries;
	bh_owners owners = {0};
	if (row->count < MANY_TERMS || row->total_bytes * 2 < found->finding.bytes)
		return;
	found->evidence.hoard =
		(struct bh_hoard_evidence){.what = BH_TERM_HOARD, .count = row->count};
	found->what = bh_format("%s", row->key);
	found->sample = (struct bh_entries){.form = BH_PERSISTENT_FORM, .count = row->count};
	for (size_t i = 0; i < summaries->term_keys.count; i++) {
		if (summaries->term_keys.at[i] == row->key && bh_is_sampled(i, row->count))
			BH_PUSH(owners, (struct bh_owner){BH_OF_PERSISTENT_TERM, i});
	}
	bh_error_destroy(bh_source_visit(verdict->source, &owners, add_entry,
					 &(struct sampling){found, PTHREAD_MUTEX_INITIALIZER}));
	bh_gather_entries(found, &found->sample);
	free(owners.at);
}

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
	struct bh_case *found = bh_open_case(
		verdict, &bh_persistent_terms_kind, bytes,
		bh_format("%s", bh_show_many(count, "persistent term", "persistent terms").text),
		bh_format("%s %s", bh_plural(count, "takes", "take"), bh_show_size(bytes).text));
	struct bh_finding *finding = &found->finding;
	found->is_plural = count > 1;
	found->subject.measure = BH_TERM_BYTES;
	BH_EACH(row, reading->summaries.terms)
		found->binary_bytes += row->binary_bytes;
	bh_set_limit(found,
		     (struct bh_limit){.what = "bytes of literals",
				       .most = room,
				       .used = literal_bytes,
				       .own = bh_min(literal_bytes, bytes - found->binary_bytes),
				       .flag = "+MIscs"});
	gather(found, reading->summaries.terms.at);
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
}

const struct bh_finding_kind bh_persistent_terms_kind = {
	.name = "persistent_terms",
	.rules = {{.apply = find, .needs = BH_HAS_NODE}},
	.line = BH_PERSISTENT_TERMS,
};
