// The part of the report that compares two sources: the rows of `diff`.
#include "output/html/html.h"
#include "output/json/diff.h"
#include "tables/changes.h"

#define MOST_CHANGES 300 // in each list

void bh_html_growth(struct bh_html *html, const struct bh_diff *diff, size_t limit)
{
	struct bh_description old = bh_describe_source(bh_side_source(diff, BH_OLD), diff->style);
	struct bh_description new = bh_describe_source(bh_side_source(diff, BH_NEW), diff->style);
	struct bh_json json;
	bh_html_note_source(html, &old);
	bh_html_part(html, "growth", &json, &new, diff->style);
	bh_json_string(&json, "old_argument", old.argument);
	bh_json_string(&json, "old_date", old.date);
	json_t *counts = json_object();
	for (const struct bh_change_list *list = bh_change_lists; list->key; list++)
		bh_json_set(counts, list->key, bh_changes_in(diff, list)->count);
	bh_json_value(&json, "counts", counts);
	bh_json_diff(&json, &old, diff, bh_room(MOST_CHANGES, limit));
	bh_json_end(&json);
}
