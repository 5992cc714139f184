// The part of the report that compares two sources: the rows of `diff`.
#include "base/utf8.h"
#include "os/room.h"
#include "output/html/html.h"
#include "output/json/diff.h"

#define MOST_CHANGES 300 // in each list

void bh_html_growth(struct bh_html *html, const struct bh_diff *diff, size_t limit)
{
	const struct bh_source *old = diff->sides[BH_OLD]->source;
	const struct bh_verdict *new = diff->sides[BH_NEW];
	struct bh_json json;
	bh_html_part(html, "growth", &json, new->source, new->view.style);
	bh_json_value(&json, "old_argument", bh_json_text(bh_bytes_of(old->argument)));
	bh_json_value(&json, "old_taken_at", bh_json_number(old->facts.taken_at));
	json_t *counts = json_object();
	bh_html_set(counts, "groups", diff->groups.count);
	bh_html_set(counts, "processes", diff->processes.count);
	bh_html_set(counts, "tables", diff->tables.count);
	bh_html_set(counts, "stores", diff->stores.count);
	bh_html_set(counts, "paths", diff->paths.count);
	bh_html_set(counts, "shapes", diff->shapes.count);
	bh_json_value(&json, "counts", counts);
	bh_json_diff(&json, diff, bh_room(MOST_CHANGES, limit));
	bh_json_end(&json);
}
