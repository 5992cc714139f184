// The state of the screen of `top`, which the keys change and the drawing shows.
#pragma once

#include "cli/top/readings.h"

struct bh_screen {
	struct bh_top *top;
	bh_ids indexes; // of the view's rows, as shown
	size_t cursor, first;
	bool follows_row; // the cursor has been moved, and stays with this row
	uint64_t row_key;
	bh_text filter;
	bool is_typing;

	// A page of text, in place of the list:
	enum {
		BH_NO_PAGE,
		BH_HELP_PAGE,
		BH_DESCENT_PAGE
	} page;
	const struct bh_command *command; // of a descent
	char subject[sizeof(((struct bh_ets *)0)->id)];
	bool is_descent_due;
	size_t first_line, first_column;
};

int bh_screen_header_lines(void);
size_t bh_screen_list_lines(void);

void bh_screen_arrange(struct bh_screen *screen); // selects and sorts the rows again
const struct bh_meter_row *bh_screen_row(const struct bh_screen *screen, size_t place); // or NULL
