// Something is added to a few collections, and nothing takes it out again.
#include "analysis/diagnosis/causes/common.h"

#define MANY_EACH 1000 // rows under a key, or elements in a list
#define FEW_SHARE 20   // of the sample
#define SOME_EACH 10

static bool has_few_keys(const struct bh_entry_evidence *entries)
{
	return entries->form == BH_BAG_FORM &&
	       entries->key_count * FEW_SHARE <= entries->sample_count &&
	       entries->count >= entries->key_count * MANY_EACH;
}

static bool is_binary(const struct bh_evidence *evidence)
{
	return !evidence->entries.form &&
	       evidence->processes.binary_bytes * 2 > evidence->processes.data_bytes;
}

static enum bh_fit weigh(const struct bh_evidence *evidence)
{
	const struct bh_entry_evidence *entries = &evidence->entries;
	const struct bh_process_evidence *processes = &evidence->processes;
	if (has_few_keys(entries) || entries->list_length >= MANY_EACH)
		return processes->is_job ? BH_NO_FIT : bh_by_growth(evidence);
	// It has to be the data that grows, and not the number of processes that have it.
	if (!bh_rises(evidence) || evidence->growth.unit ||
	    (processes->is_job && bh_is_young(evidence)) ||
	    (!bh_is_of_heaps(evidence) && evidence->kind != &bh_ets_table_kind))
		return BH_NO_FIT;
	bool gains =
		entries->form == BH_LIST_FORM || entries->form == BH_QUEUE_FORM ||
		(entries->form == BH_BAG_FORM && entries->key_count * 2 < entries->sample_count) ||
		(entries->keeps_count && entries->list_length >= SOME_EACH) || is_binary(evidence);
	// Copies of something that only gains are cured by bounding it.
	return gains ? bh_max(bh_by_growth(evidence), bh_copies_cause.weigh(evidence)) : BH_NO_FIT;
}

static void tell(struct bh_case *found)
{
	const struct bh_entry_evidence *entries = &found->evidence.entries;
	struct bh_finding *finding = &found->finding;
	BH_SAID what = bh_entry_words(found);
	const char *verb = bh_verb(found, "has", "have up to");
	const char *end = bh_rises(&found->evidence) ? ", and that keeps growing" : "";
	if (is_binary(&found->evidence))
		bh_headline(found, "%s %s %s of binaries%s", found->who, verb,
			    bh_show_size(found->evidence.processes.binary_bytes).text, end);
	else if (entries->form == BH_BAG_FORM)
		bh_headline(found, "%s %s %s rows under few keys%s", found->who, verb,
			    bh_show_count(entries->count).text, end);
	else if (entries->form > BH_BAG_FORM)
		bh_headline(found, "%s %s %s %s, with long lists in them%s", found->who, verb,
			    bh_show_count(entries->count).text, what, end);
	else
		bh_headline(found, "%s %s %s %s%s", found->who, verb,
			    bh_show_count(entries->count).text, what, end);
	if (entries->form == BH_BAG_FORM)
		bh_cite(finding, "a sample of %s rows has %s",
			bh_show_count(entries->sample_count).text,
			bh_show_many(entries->key_count, "key", "keys").text);
	if (found->is_plural && bh_copies_cause.weigh(&found->evidence))
		bh_cite(finding, "each has its own copy of the same data");
	bh_advise(
		finding,
		"If something is meant to take these out, such as a scrape or a flush, find out "
		"why it "
		"does not run. If nothing is, keep only the newest, or keep a sum in their place.");
}

const struct bh_cause bh_never_drained_cause = {
	.name = "never_drained",
	.weigh = weigh,
	.tell = tell,
	.changes_data = true,
};
