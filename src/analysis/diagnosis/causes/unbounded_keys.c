// Each new entry has a key that no earlier one had. Any set has unique keys, so this takes growth,
// or few distinct values behind the keys.
#include "analysis/diagnosis/causes/common.h"

#define MANY_SAMPLES 100
#define FEW_SHARE 5 // of the sample

static bool is_fresh(enum bh_sort sort)
{
	return sort == BH_REFERENCE_SORT || sort == BH_TIME_SORT || sort == BH_UNIQUE_SORT;
}

static bool has_real_key(const struct bh_entry_evidence *entries)
{
	return entries->other_part_count > 1 &&
	       entries->other_part_count <= entries->sample_count / FEW_SHARE;
}

static enum bh_fit weigh(const struct bh_evidence *evidence)
{
	const struct bh_entry_evidence *entries = &evidence->entries;
	if (entries->form < BH_BAG_FORM || entries->sample_count < MANY_SAMPLES ||
	    entries->key_count * 2 < entries->sample_count ||
	    (entries->keeps_count && bh_rises(evidence)) || evidence->kind == &bh_duplicates_kind ||
	    bh_passes(evidence))
		return BH_NO_FIT;
	bool repeats = entries->value_count && entries->part_count * 2 >= entries->sample_count &&
		       (has_real_key(entries) || is_fresh(entries->key_sort));
	// A table of what has been seen has new keys and few values too, and may be bounded. So may
	// a fixed set of ids, which are integers.
	if (repeats && has_real_key(entries) && entries->key_sort != BH_INTEGER_SORT &&
	    !bh_is_bounded(evidence))
		return BH_PROVES;
	// A piece of work that fills a map is only further on.
	bool gains = bh_rises(evidence) && !(evidence->processes.is_job && bh_is_young(evidence));
	return repeats || gains ? bh_by_growth(evidence) : BH_NO_FIT;
}

static void tell(struct bh_case *found)
{
	const struct bh_entry_evidence *entries = &found->evidence.entries;
	struct bh_finding *finding = &found->finding;
	BH_SAID what = bh_entry_words(found);
	BH_SAID place = bh_place_words(entries->key_place ? entries->key_place : "", "the key");
	const char *sort = bh_sort_name(entries->key_sort);
	bool is_useless = entries->value_count && has_real_key(entries);
	bh_headline(found, "%s %s %s %s, %s", found->who, bh_verb(found, "has", "have up to"),
		    bh_show_count(entries->count).text, what,
		    is_useless ? "because the key has a part that is never the same twice"
		    : bh_rises(&found->evidence) ? bh_verb(found, "and keeps gaining new keys",
							   "and keep gaining new keys")
						 : "each under a key that will not come again");
	bh_cite(finding, "%s %s%s%s", place,
		entries->part_count * 20 >= entries->sample_count * 19
			? "differs in every entry of a sample"
			: "varies most",
		sort ? ": it is " : "", sort ? sort : "");
	if (is_useless) {
		bh_cite(finding, "the rest of the key has %s, and the data %s",
			bh_show_many(entries->other_part_count, "value", "values").text,
			bh_show_count(entries->value_count).text);
		bh_advise(finding,
			  "Take %s out. A lookup can then find an earlier entry, and few are left.",
			  place);
		return;
	}
	if (entries->value_count)
		bh_cite(finding, "the data has only %s in that sample",
			bh_show_many(entries->value_count, "distinct value", "distinct values")
				.text);
	bh_advise_text(
		finding,
		entries->key_sort == BH_REFERENCE_SORT
			? "Remove each entry when its request ends, also on a timeout or an error."
			: "Remove entries that are no longer needed, or limit their age or their "
			  "number. If the key works without the part that varies, leave that part "
			  "out.");
}

const struct bh_cause bh_unbounded_keys_cause = {
	.name = "unbounded_keys",
	.weigh = weigh,
	.tell = tell,
	.changes_data = true,
};
