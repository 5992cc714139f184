// What `find` prints. What was looked for is data too, and is not repeated.
#include "output/text/matches.h"

static const char *noun_of(const struct bh_needle *needle)
{
	if (needle->is_shape)
		return "terms of that shape";
	if (needle->text.at)
		return needle->has_pattern ? "that atom or text" : "that text";
	if (needle->pattern.kind == BH_INTEGER_PATTERN)
		return "that integer";
	return needle->pattern.kind == BH_ATOM_PATTERN ? "that atom" : "that term";
}

void bh_report_matches(const struct bh_report *report, const struct bh_search *search,
		       const struct bh_needle *needle)
{
	const struct bh_page *page = &report->page;
	bh_report_heading(report);
	if (!search->matches.count) {
		bh_page_line(page, BH_BOLD, "Nothing%s holds %s.",
			     report->about.warnings->count ? " that was searched" : "",
			     noun_of(needle));
		if (needle->pattern.kind == BH_INTEGER_PATTERN)
			bh_page_line(page, BH_PLAIN,
				     "To look for its digits in text, quote them: '\"123\"'.");
		return;
	}
	BH_AUTO_FREE char *size =
		bh_format(", which retain %s", bh_show_size(search->retained_bytes).text);
	bh_page_line(page, BH_BOLD, "%s %s: %s%s%s",
		     bh_show_many(search->owner_count, "owner holds", "owners hold").text,
		     noun_of(needle), search->is_exact ? "" : "at least ",
		     bh_show_many(search->count, "match", "matches").text,
		     needle->is_shape ? size : "");

	// Only shapes have sizes.
	struct bh_column columns[BH_MOST_COLUMNS];
	struct bh_row_kind kind = bh_match_table;
	for (size_t i = 0; i < kind.column_count; i++) {
		columns[i] = kind.columns[i];
		if (columns[i].type == BH_SIZE && !needle->is_shape)
			columns[i].place = 0;
	}
	kind.columns = columns;
	bh_report_rows(report, NULL, &kind, search->matches.at,
		       bh_limited(search->matches.count, report->limit), search->matches.count);
}
