// The terminal under ncurses: taking it, giving it back however we end, and text that fits it.
#pragma once

#include "output/text/page.h"

// Takes over the terminal. False if there is none, or terminfo does not say how to draw on it.
bool bh_enter_screen(bool with_colour);
void bh_leave_screen(void); // if it was entered
// Writes `text` from a column of a line, cut to `room` cells with a `>`, and returns how many it
// took. With a negative line it only measures.
int bh_draw_text(int line, int column, int room, const char *text);
void bh_set_ink(enum bh_ink ink, bool is_reversed);
