#include "analysis/diagnosis/causes/common.h"

void bh_headline(struct bh_case *found, const char *format, ...)
{
	char *summary = BH_FORMATTED(format);
	free(found->finding.summary);
	found->finding.summary = summary;
}

char *bh_entry_words(const struct bh_case *found)
{
	enum bh_form form = found->evidence.entries.form;
	if (form == BH_PERSISTENT_FORM)
		return bh_format("terms");
	if (form == BH_DICTIONARY_FORM)
		return bh_format("entries in the process dictionary");
	if (found->table || !found->clues || !found->clues->entries_path)
		return bh_format("rows");
	return bh_format("entries in the %s at %s", bh_form_name(form), found->clues->entries_path);
}

char *bh_frame_words(const struct bh_case *found)
{
	BH_SAID site =
		found->finding.frame ? bh_site_words(found->verdict, found->finding.frame) : NULL;
	return bh_format("%s%s", site ? " in " : "", site ? site : "");
}

char *bh_place_words(const char *place, const char *whole)
{
	return bh_format("%s%s%s", place, *place ? " of " : "", whole);
}
