// Text for a terminal. Everything goes through here, so nothing from a target can act on one.
#pragma once

#include "base/text.h"

#include <stdio.h>

enum bh_ink {
	BH_PLAIN,
	BH_BOLD,
	BH_DIM,
	BH_RED,
	BH_GREEN,
	BH_YELLOW
};

struct bh_page {
	FILE *out;
	bool has_colour;
	unsigned width; // at which prose is wrapped
};

void bh_page_write(const struct bh_page *page, enum bh_ink ink, const char *text);
void bh_page_line(const struct bh_page *page, enum bh_ink ink, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
// Wrapped, with `lead` before the first line and as many spaces before the others.
void bh_page_prose(const struct bh_page *page, const char *lead, const char *text);

#define BH_MOST_COLUMNS 64

struct bh_table {
	// One heading for each column, ending with NULL; a leading '>' aligns it to the right.
	const char *headings[BH_MOST_COLUMNS + 1];
	bh_strings cells;
};

void bh_table_cell(struct bh_table *table, const char *text);
void bh_table_take(struct bh_table *table, bh_text *text);               // empties it
void bh_table_print(struct bh_table *table, const struct bh_page *page); // and releases it
void bh_table_size(struct bh_table *table, uint64_t bytes);
void bh_table_count(struct bh_table *table, uint64_t count);
