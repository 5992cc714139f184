// The report: the page that web/ builds, with what it shows inside it as JSON. The keys are no
// contract, since a file always carries the page that reads them; web/src/data.ts describes them.
#pragma once

#include "analysis/diff/diff.h"
#include "base/file.h"
#include "output/html/excerpt.h"
#include "output/json/json.h"
#include "watch/summary/summary.h"

struct bh_html {
	FILE *out;
	bh_text json;
	bool shows_data;
	bool has_data;       // it shows data, and has a source that may have some
	bool has_unredacted; // source, of any kind
};

void bh_html_init(struct bh_html *html, bool shows_data);
void bh_html_deinit(struct bh_html *html);
// Counts a source towards what the file gives away. A trace has no description, and no data.
void bh_html_note_source(struct bh_html *html, const struct bh_description *about);
// Does that, and opens the object of the source, which bh_json_end closes.
void bh_html_part(struct bh_html *html, const char *key, struct bh_json *json,
		  const struct bh_description *about, struct bh_style style);
struct bh_error *bh_html_write(struct bh_html *html, struct bh_output *output); // once

// Reorders and cuts the excerpt's binaries, so it is the last use of that.
void bh_html_node(struct bh_html *html, struct bh_excerpt *excerpt);
void bh_html_growth(struct bh_html *html, const struct bh_diff *diff, size_t limit);
void bh_html_recording(struct bh_html *html, const struct bh_summary *summary, size_t limit);
struct bh_error *bh_html_trace(struct bh_html *html, const char *path, size_t limit,
			       bool *is_whole);

// Takes the rows that were kept of a list of `count`.
static inline json_t *bh_html_excerpt(json_t *rows, uint64_t count)
{
	return json_pack("{s:o, s:o}", "rows", rows, "count", bh_json_number(count));
}
