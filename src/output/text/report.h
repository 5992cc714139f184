// What the text of all commands has in common: a heading, sections and lists of rows.
#pragma once

#include "output/text/table.h"
#include "tables/tables.h"

struct bh_report {
	struct bh_page page;
	struct bh_description about;
	const struct bh_source *source; // NULL for a paste or a recording
	struct bh_spelling spelling;
	size_t limit;
	uint64_t left_out_count; // findings that the user did not ask for
};

// Which node, and what reading it cost.
void bh_report_heading(const struct bh_report *report);
// Its two halves: which node and which file, and then "; paused for 3 ms" or the like.
void bh_say_source(bh_text *out, const struct bh_description *about);
void bh_say_holds(bh_text *out, const struct bh_description *about);
void bh_report_section(const struct bh_report *report, const char *title);
void bh_report_rest(const struct bh_report *report, uint64_t shown, uint64_t total);

// A table of the first `shown` rows, and how many of `total` that leaves. With a title it is a
// section, and with an empty title a paragraph; those are left out if there are no rows.
void bh_report_rows(const struct bh_report *report, const char *title,
		    const struct bh_row_kind *kind, const void *rows, size_t shown, uint64_t total);
// As many rows of a BH_VEC as --limit allows.
#define BH_REPORT_ROWS(report, title, kind, vec)                                                   \
	bh_report_rows(report, title, &bh_##kind##_table, (vec).at,                                \
		       bh_limited((vec).count, (report)->limit), (vec).count)
// All the rows of a BH_VEC, which were chosen from `total`.
#define BH_REPORT_CHOSEN(report, title, kind, vec, total)                                          \
	bh_report_rows(report, title, &bh_##kind##_table, (vec).at, (vec).count, total)
