// Cells in aligned columns.
#pragma once

#include "output/text/page.h"
#include "tables/column.h"

#include <limits.h>

#define BH_MOST_COLUMNS 64

struct bh_table {
	const char *headings[BH_MOST_COLUMNS + 1]; // ending with NULL
	bool is_right[BH_MOST_COLUMNS];            // aligned so
	bh_strings cells;
	// If it is made from a descriptor: each column, and any that is a line below that one.
	const struct bh_column *columns[BH_MOST_COLUMNS], *notes[BH_MOST_COLUMNS];
};

// With those columns of the descriptor that a window of this width has room for.
void bh_table_init(struct bh_table *table, const struct bh_row_kind *kind, unsigned width);
void bh_table_add(struct bh_table *table, const struct bh_spelling *spelling, const void *row);
// A row that has only this text, under that heading.
void bh_table_note(struct bh_table *table, const char *heading, const char *text);

// For a table that has no descriptor.
void bh_table_column(struct bh_table *table, const char *heading, bool is_right);
void bh_table_cell(struct bh_table *table, const char *text);
void bh_table_take(struct bh_table *table, bh_text *text); // empties it

void bh_table_print(struct bh_table *table, const struct bh_page *page); // and drops its cells
